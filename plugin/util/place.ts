// The bundles for Node and for a page each get a constant here, and so leave out the other's code.
export const inNode: boolean = typeof globalThis.process?.getBuiltinModule === 'function'
