import { parse } from 'stacktrace-parser'
import type { Site } from '../protocol.js'
import { decodePath } from './format.js'
import { nodeApi } from './node-api.js'

/** Enough stack frames to get from a library's compile call out to the user's code. */
const FRAMES = 100
/** Enough to get out of a hook, its guard and its wrapper. */
const FRAMES_TO_CALLER = 12
const VITESTS_OWN = /[\\/]node_modules[\\/]@?vitest[\\/]|\/__vitest/
const LIBRARY = /[\\/]node_modules[\\/]|\/__vitest/
const NO_SOURCE = /^(?:node:|ext:|wasm:|data:|$)/
/**
 * Matches the libraries bundled inside Node, such as undici with its HTTP parser. Node's other frames only pass on a
 * call of the user's.
 */
const NODES_OWN = /^node:internal\/deps\//

type Formatter = (error: Error, frames: NodeJS.CallSite[]) => unknown

interface Frame extends Site {
  isAsync?: boolean
  name?: string
}

/**
 * Maps a position in the running code to its source. A page needs this, because only Vite's server has its source maps.
 */
export type SourceMaps = (position: Site) => Site

/**
 * Captures the current stack. Each frame adds to the cost, so call this directly in the function that the user called.
 */
export function captureStack(frames = FRAMES): Error {
  const limit = Error.stackTraceLimit
  if (limit !== frames) Reflect.set(Error, 'stackTraceLimit', frames)
  const trace = new Error()
  if (limit !== frames) Reflect.set(Error, 'stackTraceLimit', limit)
  return trace
}

/** For a hook: whether the call that it watches came straight from Vitest's own code. */
export function isCalledByVitest(): boolean {
  const { caller } = pickFrames(framesOf(captureStack(FRAMES_TO_CALLER)), undefined)
  return caller !== undefined && VITESTS_OWN.test(caller.file)
}

/** A place in the code as it ran. */
interface Position {
  key: string
  asItRan: Site
  site: () => Site
}

/** Finds where calls came from, and maps that to the source. */
export class Sites {
  /** Gives the end of the running test file's path. */
  readonly testFile: () => string | undefined
  readonly #maps: SourceMaps | undefined
  readonly #positions = new Map<string, Position>()

  constructor(testFile: () => string | undefined, maps?: SourceMaps) {
    this.testFile = testFile
    this.#maps = maps
  }

  /** Where the running code was called from. The stack is let go at once, as it holds each caller's `this` alive. */
  here(): CallSite {
    return this.unread(captureStack()).release()
  }

  /** Puts off the cost of reading `trace`. The caller must `release` the site soon. */
  unread(trace: Error): CallSite {
    return new CallSite(this, trace)
  }

  sourceOf(position: Site): Site {
    const site = this.#maps?.(position) ?? mapInNode(position) ?? withPath(position)
    // A module's query may hold a secret.
    return { ...site, file: site.file.replace(/(?<=\.\w+)\?.*/s, '') }
  }

  /** The frames of `trace` that lie in the user's code, innermost first. */
  usersFrames(trace: Error): { name: string; site: Site }[] {
    const [own, ...frames] = framesOf(trace)
    const isUsers = ({ file }: Frame): boolean => hasSource(file) && !isLibrary(file) && file !== own?.file
    return frames
      .filter(isUsers)
      .map(({ name = '', file, line, column }) => ({ name, site: this.sourceOf({ file, line, column }) }))
  }

  /** Returns one shared object for each position, so that a position is source-mapped at most once. */
  positionOf({ file, line, column }: Site): Position {
    const key = `${file}:${line}:${column}`
    if (!this.#positions.has(key)) {
      let mapped: Site | undefined
      const site = (): Site => (mapped ??= this.sourceOf({ file, line, column }))
      this.#positions.set(key, { key, site, asItRan: { file, line, column } })
    }
    return this.#positions.get(key)!
  }
}

export function isLibrary(file: string): boolean {
  return LIBRARY.test(file)
}

export function hasSource(file: string): boolean {
  return !NO_SOURCE.test(file)
}

/**
 * Imitates one of V8's stack frames, with the methods that a stack formatter calls. A real frame would keep its
 * function and receiver alive.
 */
function frameAt({ file, line, column }: Site): NodeJS.CallSite {
  const answers = {
    getFileName: file,
    getScriptNameOrSourceURL: file,
    getLineNumber: line,
    getColumnNumber: column,
    getEnclosingLineNumber: line,
    getEnclosingColumnNumber: column,
    getFunctionName: null,
    getMethodName: null,
    getTypeName: null,
    getEvalOrigin: undefined,
    isToplevel: true,
    isNative: false,
    isEval: false,
    isAsync: false,
    isConstructor: false,
    toString: `${file}:${line}:${column}`,
  }
  const methods = Object.entries(answers).map(([name, answer]) => [name, () => answer])
  return Object.create(Object.fromEntries(methods) as object) as NodeJS.CallSite
}

/**
 * Source-maps a position by passing a made-up frame to the main realm's `Error.prepareStackTrace`. Node with
 * --enable-source-maps maps stacks there, and so does Vitest: see `interceptStackTrace` in Vite's
 * `dist/node/module-runner.js`.
 */
function mapInNode(position: Site): Site | undefined {
  if (!nodeApi) return undefined
  try {
    const format = nodeApi.runInThisContext('Error.prepareStackTrace') as Formatter | undefined
    const [mapped] = parseStack(String(format?.(new Error('site'), [frameAt(withPath(position))])))
    return mapped && withPath(mapped)
  } catch {
    return undefined // someone else's formatter; the position as it ran will do
  }
}

export function withPath(site: Site): Site {
  if (!nodeApi || !site.file.startsWith('file:')) return site
  // A source map may leave a % in its URL unescaped.
  return { ...site, file: nodeApi.fileURLToPath(site.file.replace(/%(?![\da-f]{2})/gi, '%25')) }
}

export function parseStack(stack: string): Frame[] {
  return parse(stack).flatMap(({ file, lineNumber: line, column }) =>
    file && line ? [{ file, line, column: column ?? 1 }] : [],
  )
}

/**
 * The frames of `trace`, innermost first. Taking V8's frame objects through `Error.prepareStackTrace` skips the
 * formatting, which is most of the cost of a stack.
 */
function* framesOf(trace: Error): Generator<Frame> {
  const format = Object.getOwnPropertyDescriptor(Error, 'prepareStackTrace')
  // The formatter is installed with `defineProperty`, because an assignment would overwrite the value behind an
  // accessor.
  const value: Formatter = (_, frames) => frames
  Reflect.defineProperty(Error, 'prepareStackTrace', { value, configurable: format?.configurable ?? true })
  const stack = trace.stack as string | NodeJS.CallSite[] | undefined
  if (format) Reflect.defineProperty(Error, 'prepareStackTrace', format)
  else Reflect.deleteProperty(Error, 'prepareStackTrace')

  if (!Array.isArray(stack)) return yield* parseStack(stack ?? '')
  for (const v8 of stack) {
    const file = v8.getFileName()
    if (file) {
      yield {
        file,
        line: v8.getLineNumber() ?? 1,
        column: v8.getColumnNumber() ?? 1,
        isAsync: v8.isAsync(),
        name: v8.getFunctionName() ?? '',
      }
    }
  }
}

/** Where a call came from. The stack is read, and source-mapped, only on demand. */
export class CallSite {
  readonly #sites: Sites
  #trace: Error | undefined
  #position: Position | undefined
  #inTest: Position | undefined
  #files: string[] = []
  #fromNode = false

  constructor(sites: Sites, trace: Error) {
    this.#sites = sites
    this.#trace = trace
  }

  /** The first frame in the user's code, or else in a library's. */
  get site(): Site | undefined {
    return this.release().#position?.site()
  }

  /** The position of `site` in the code as it ran, for Vitest's process to source-map. */
  get unmapped(): Site | undefined {
    return this.release().#position?.asItRan
  }

  /** A key that is equal for all calls from one site. Reading it needs no source map. */
  get key(): string | undefined {
    return this.release().#position?.key
  }

  /** The line of the test file on the way to `site`, if that lies elsewhere. */
  get testSite(): Site | undefined {
    return this.release().#inTest?.site()
  }

  /** The files of the direct caller and of `site`, before source-mapping. */
  get files(): string[] {
    return this.release().#files
  }

  /** Whether the direct caller is a library bundled inside Node. */
  get fromNode(): boolean {
    return this.release().#fromNode
  }

  /** Picks the frame and lets go of the stack, which holds every caller's closure alive. */
  release(): this {
    if (!this.#trace) return this
    const { caller, user, library, inTest } = pickFrames(framesOf(this.#trace), this.#sites.testFile())
    this.#trace = undefined
    const frame = user ?? library
    this.#position = frame && this.#sites.positionOf(frame)
    this.#inTest = inTest && inTest !== frame ? this.#sites.positionOf(inTest) : undefined
    this.#files = caller ? [caller.file, (frame ?? caller).file] : []
    this.#fromNode = caller !== undefined && NODES_OWN.test(caller.file) && !caller.isAsync
    return this
  }
}

/**
 * Picks frames outside this package: the direct caller, and the innermost frame in the user's code, in a library and in
 * the test file.
 */
function pickFrames(
  frames: Iterable<Frame>,
  testFile: string | undefined,
): Partial<Record<'caller' | 'user' | 'library' | 'inTest', Frame>> {
  const picked: ReturnType<typeof pickFrames> = {}
  let own: string | undefined
  for (const frame of frames) {
    // The innermost frame is always the plugin's own. In the built package, every file in the same `dist` folder is the
    // plugin's too.
    own ??= /^.*[\\/]dist[\\/](?=[^\\/]*$)/.exec(frame.file)?.[0] ?? frame.file
    if (frame.file.startsWith(own)) continue
    picked.caller ??= frame
    if (NO_SOURCE.test(frame.file)) continue
    const inLibrary = isLibrary(frame.file)
    picked[inLibrary ? 'library' : 'user'] ??= frame
    if (!inLibrary && (!testFile || decodePath(frame.file).includes(testFile))) {
      return { ...picked, inTest: testFile ? frame : undefined }
    }
  }
  return picked
}
