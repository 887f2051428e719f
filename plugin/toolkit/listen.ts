// The public ways to hear of compiles: `onCompile` and `recordCompiles`.
import { check, checkOptions, FUNCTION, isThenable, PREFIX, show, STRING } from '../util/check.js'
import { type Handle, handle } from './handle.js'
import { type Recording, shared, type Span } from './shared.js'

export interface CompileListener {
  /** Hear only spans of this kind. */
  kind?: string | undefined
  onStart?: ((span: Span) => unknown) | undefined
  onEnd?: ((span: Span) => unknown) | undefined
}

/** A listener may start a compile. It is told about that one too, but not about any that it starts in response. */
const MAX_DEPTH = 2
const LISTENER = { kind: STRING, onStart: FUNCTION, onEnd: FUNCTION }

/**
 * Listens to every span in the realm. A listener that throws is reported on the console and harms no one.
 * @throws TypeError if `listener` is ill-formed.
 */
export function onCompile(listener: CompileListener): Handle {
  const { kind, onStart, onEnd } = (listener as CompileListener | undefined) ?? {}
  // An instance of a listener class may have other members, so only the three known ones are checked.
  const isInstance = typeof listener === 'object' && listener?.constructor?.name !== 'Object'
  checkOptions('onCompile()', isInstance ? { kind, onStart, onEnd } : listener, LISTENER)
  check('One of onStart and onEnd of onCompile()', onStart ?? onEnd, FUNCTION)

  let depth = 0
  function tell(event: 'start' | 'end', span: Span): void {
    const callback = event === 'start' ? onStart : onEnd
    if (!callback || depth >= MAX_DEPTH || (kind !== undefined && kind !== span.kind)) return
    const report = (error: unknown): void =>
      console.error(`${PREFIX} An onCompile listener threw on ${show(span.label)}:`, error)
    depth++
    try {
      const result = callback.call(listener, span)
      if (isThenable(result)) result.then(undefined, report)
    } catch (error) {
      report(error)
    } finally {
      depth--
    }
  }

  shared.listeners.add(tell)
  return handle(() => {
    depth = Infinity // deaf at once, even to the event that is being sent
    shared.listeners.delete(tell)
  })
}

/**
 * Runs `fn` and gives the spans that it started, with the split of its time. With `kind`, only that kind is listed
 * and counted as compile time.
 */
export async function recordCompiles<T>(
  fn: () => T,
  options: { kind?: string | undefined } = {},
): Promise<Recording<Awaited<T>>> {
  check('The first argument of recordCompiles()', fn, FUNCTION)
  checkOptions('recordCompiles()', options, { kind: STRING })
  return shared.provider!.record(fn, options.kind)
}
