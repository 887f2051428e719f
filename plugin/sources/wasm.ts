import { bus } from '../clock/bus.js'
import { fingerprint, isBytes } from '../clock/fingerprint.js'
import { watchedKinds } from '../clock/kinds.js'
import { captureMethods, unspied } from '../clock/originals.js'
import { whenDone } from '../clock/outcome.js'
import type { Method, Patches, Undo } from '../clock/patch.js'
import { builtin } from '../clock/realm.js'
import type { LiveSpan } from '../clock/span.js'
import { noteSign } from '../clock/unseen.js'
import { here, hookOnce, timeCall } from './source.js'

const kind = 'wasm'
const STREAMING_CALLS = {
  Response: ['clone'],
  Headers: ['get'],
  ReadableStream: ['getReader'],
  ReadableStreamDefaultReader: ['read', 'cancel'],
}

/** Node compiles some Wasm for itself, as at the first `fetch`. No test is to blame for that. */
export function isNodesOwn(span: LiveSpan): boolean {
  return span.kind === kind && span.callSite?.fromNode === true
}

function timeCompile<T>(label: string, bytes: unknown, call: () => T): T {
  const callSite = here()
  if (callSite.fromNode) return timeCall({ kind, label: "Node's own Wasm", counting: 'never', callSite }, call)
  noteSign('first use')
  return timeCall({ kind, label, counting: 'always', callSite }, (span) => {
    if (isBytes(bytes)) bus.identify(span, fingerprint(bytes))
    return call()
  })
}

/** Reads a copy of the body to its end, unless the compile fails first. */
async function download(response: Response, span: LiveSpan): Promise<Uint8Array | undefined> {
  const reader = unspied(unspied(unspied(response).clone().body!).getReader())
  const chunks: Uint8Array[] = []
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    if (!span.open) return void reader.cancel().catch(() => {})
    chunks.push(chunk.value)
  }
  const bytes = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0))
  let offset = 0
  for (const chunk of chunks) {
    bytes.set(chunk, offset)
    offset += chunk.length
  }
  return bytes
}

/** Streaming overlaps the download with the compile, so the span earns only once the body has arrived. */
function timeStreaming(
  label: string,
  source: unknown,
  compile: (source: Promise<unknown>) => unknown,
): Promise<unknown> {
  noteSign('first use')
  // A response that never comes, or is refused, is no compile.
  const span = bus.open({ kind, label, mode: 'queued', counting: 'never', callSite: here() })
  let arrived: Promise<void> | undefined

  async function watch(response: Response): Promise<void> {
    if (!response.ok || unspied(response.headers).get('content-type')?.trim().toLowerCase() !== 'application/wasm') {
      return
    }
    const body = download(response, span)
    if (!response.bodyUsed) span.counting = 'leaf'
    const bytes = await body
    if (!bytes) return
    bus.shift(span, 'blocking')
    bus.identify(span, fingerprint(bytes))
    bus.shift(span, 'background')
  }

  const watched = Promise.resolve(source).then((response) => {
    arrived = watch(response as Response).catch(() => {}) // the platform reports a bad response itself
    return response
  })
  return whenDone(
    async () => {
      const module = await compile(watched)
      await arrived
      return module
    },
    (error) => bus.close(span, error),
  )
}

/** V8 starts a message with the name of the call, which must stay the one that the user made. */
function renameCall(error: unknown, to: string): never {
  for (const key of ['stack', 'message']) {
    const text: unknown = Reflect.get(Object(error), key)
    if (typeof text === 'string' && /WebAssembly\.compile/.test(text)) {
      Reflect.set(error as object, key, text.replace(/WebAssembly\.compile(?:Streaming)?\(\)/, `${to}()`))
    }
  }
  throw error
}

function hook(patches: Patches, wasm: typeof WebAssembly): void {
  const { compile, compileStreaming, instantiate } = wasm as unknown as Record<string, Method>
  // Node loads these classes on first use, which takes it some 20 ms, so there they are left alone.
  if (!builtin) {
    for (const [name, methods] of Object.entries(STREAMING_CALLS)) {
      captureMethods((Reflect.get(globalThis, name) as { prototype: object } | undefined)?.prototype, methods)
    }
  }
  const isImports = (value: unknown): boolean => value === undefined || Object(value) === value

  /** In two steps, so that the module's start function runs outside the span. */
  function instantiateAfter(label: string, compiled: unknown, imports: unknown): Promise<unknown> {
    return (compiled as Promise<unknown>).then(
      async (module) => ({ module, instance: await instantiate!(module, imports) }),
      (error: unknown) => renameCall(error, label),
    )
  }

  patches.construction(wasm, 'Module', (construct, [bytes]) => timeCompile('new WebAssembly.Module', bytes, construct))
  patches.method(wasm, 'compile', (original, args) =>
    timeCompile('WebAssembly.compile', args[0], () => original.apply(wasm, args)),
  )
  patches.method(wasm, 'compileStreaming', (original, [source, ...options]) =>
    timeStreaming('WebAssembly.compileStreaming', source, (watched) => original.call(wasm, watched, ...options)),
  )
  patches.method(wasm, 'instantiate', (original, args) => {
    const [bytes, imports, ...options] = args
    if (!isBytes(bytes) || !isImports(imports)) {
      noteSign('first use')
      return original.apply(wasm, args)
    }
    const label = 'WebAssembly.instantiate'
    return instantiateAfter(
      label,
      timeCompile(label, bytes, () => compile!(bytes, ...options)),
      imports,
    )
  })
  patches.method(wasm, 'instantiateStreaming', (original, args) => {
    const [source, imports, ...options] = args
    if (!isImports(imports)) return original.apply(wasm, args)
    const label = 'WebAssembly.instantiateStreaming'
    return instantiateAfter(
      label,
      timeStreaming(label, source, (watched) => compileStreaming!(watched, ...options)),
      imports,
    )
  })
}

export function hookWasm(eager: boolean): Undo {
  const wasm = globalThis.WebAssembly as typeof WebAssembly | undefined
  if (!wasm) return () => {}
  // For the whole process, and for good. A browser takes the flag at launch.
  if (eager) builtin?.('v8').setFlagsFromString('--no-wasm-lazy-compilation')
  const undo = hookOnce(wasm, kind, (patches) => hook(patches, wasm))
  watchedKinds.add(kind)
  return undo
}
