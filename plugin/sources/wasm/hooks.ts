// Makes a span of each call that compiles a Wasm module. streaming.ts times the two streaming calls, and leaves out
// their download. Functions that V8 compiles later, at their first call, pass through no hook, and sources/v8/ finds
// those.
import type { Clock } from '../../clock/clock.js'
import { fingerprint, isBytes, viewOf } from '../../util/fingerprint.js'
import { captureClasses } from '../../util/originals.js'
import { type Method, type Patches, patchOnce, type Undo } from '../../util/patch.js'
import { builtin, thenOf } from '../../util/realm.js'
import { noteSighting } from '../sightings.js'
import { type SourceContext, timeCall } from '../source.js'
import { STREAMING_CALLS, timeStreaming } from './streaming.js'

const kind = 'wasm'

const HEADER_BYTES = 8
const SECTION = { custom: 0, type: 1, import: 2, export: 7 }

/**
 * Whether `source` is a module with no code, which only imports a function and exports it again. Emscripten makes one
 * for each JS callback, and those are not counted as compiles.
 */
function onlyWrapsAnImport(source: unknown): boolean {
  if (!isBytes(source)) return false
  const bytes = viewOf(source)
  const sections = new Set<number>()
  for (let at = HEADER_BYTES; at < bytes.byteLength;) {
    const section = bytes.getUint8(at++)
    if (!Object.values(SECTION).includes(section)) return false
    sections.add(section)
    let size = 0
    // LEB128: seven bits in each byte, and the eighth says that more follow.
    for (let scale = 1, byte = 128; byte >= 128 && at < bytes.byteLength; scale *= 128) {
      byte = bytes.getUint8(at++)
      size += scale * (byte & 127)
    }
    at += size
  }
  return sections.has(SECTION.type) && sections.has(SECTION.import) && sections.has(SECTION.export)
}

function timeCompile<T>(clock: Clock, label: string, bytes: unknown, call: () => T): T {
  if (onlyWrapsAnImport(bytes)) return call()
  const callSite = clock.sites.here()
  // Node compiles some Wasm for itself, as at the first `fetch`.
  if (callSite.fromNode) {
    return timeCall(clock, { kind, label: "Node's own Wasm", counting: 'never', ignored: true, callSite }, call)
  }
  noteSighting('wasm')
  return timeCall(clock, { kind, label, counting: 'always', callSite }, (span) => {
    if (isBytes(bytes)) clock.identify(span, fingerprint(bytes))
    return call()
  })
}

/**
 * Rethrows `error` as if it came from the call `to`. V8 starts its message with the name of the call that failed. The
 * plugin calls `compile` where the user called `instantiate`, and the message must still name the user's call.
 */
function renameCall(error: unknown, to: string): never {
  for (const key of ['stack', 'message']) {
    const text: unknown = Reflect.get(Object(error), key)
    if (typeof text === 'string' && /WebAssembly\.compile/.test(text)) {
      Reflect.set(error as object, key, text.replace(/WebAssembly\.compile(?:Streaming)?\(\)/, `${to}()`))
    }
  }
  throw error
}

function hook(clock: Clock, patches: Patches, wasm: typeof WebAssembly): void {
  const { compile, compileStreaming, instantiate } = wasm as unknown as Record<string, Method>
  // Node loads `Response` and the stream classes on first use, which takes some 20 ms, so they are captured only in a
  // page.
  if (!builtin) captureClasses(globalThis, STREAMING_CALLS)
  const isImports = (value: unknown): boolean => value === undefined || Object(value) === value

  /**
   * Instantiates a module once it has compiled. The two steps are kept apart so that the module's start function runs
   * outside the span.
   */
  function instantiateAfter(label: string, compiled: unknown, imports: unknown): Promise<unknown> {
    return thenOf(
      compiled as Promise<unknown>,
      async (module) => ({ module, instance: await instantiate!(module, imports) }),
      (error: unknown) => renameCall(error, label),
    )
  }

  patches.construction('wasm', wasm, 'Module', (construct, [bytes]) =>
    timeCompile(clock, 'new WebAssembly.Module', bytes, construct),
  )
  patches.method('wasm', wasm, 'compile', (proceed, args) =>
    timeCompile(clock, 'WebAssembly.compile', args[0], proceed),
  )
  patches.method('wasm', wasm, 'compileStreaming', (proceed, args) =>
    timeStreaming(clock, 'WebAssembly.compileStreaming', args[0], (watched) => ((args[0] = watched), proceed())),
  )
  patches.method('wasm', wasm, 'instantiate', (proceed, args) => {
    const [bytes, imports, ...options] = args
    if (!isBytes(bytes) || !isImports(imports)) {
      noteSighting('wasm')
      return proceed()
    }
    const label = 'WebAssembly.instantiate'
    const compiled = timeCompile(clock, label, bytes, () => compile!(bytes, ...options))
    return instantiateAfter(label, compiled, imports)
  })
  patches.method('wasm', wasm, 'instantiateStreaming', (proceed, args) => {
    const [source, imports, ...options] = args
    if (!isImports(imports)) return proceed()
    const label = 'WebAssembly.instantiateStreaming'
    const compiled = timeStreaming(clock, label, source, (watched) => compileStreaming!(watched, ...options))
    return instantiateAfter(label, compiled, imports)
  })
}

export function hookWasm({ clock, eager }: SourceContext): Undo {
  const wasm = globalThis.WebAssembly as typeof WebAssembly | undefined
  if (!wasm) return () => {}
  // The V8 flag holds for the whole process, and is never undone. A browser takes the flag at launch instead.
  if (eager === true) builtin?.('v8').setFlagsFromString('--no-wasm-lazy-compilation')
  return patchOnce(wasm, kind, (patches) => hook(clock, patches, wasm))
}
