// The bundler replaces `inNode` with a constant, so the bundle for Node and the one for a page each leave out the
// other's code.
export const inNode: boolean = typeof globalThis.process?.getBuiltinModule === 'function'
