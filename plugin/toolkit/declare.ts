// Spans that the user, or a library, declares.
import { captureStack } from '../util/call-site.js'
import { BOOLEAN, check, checkOptions, FUNCTION, isRecord, KIND, PREFIX, show, STRING } from '../util/check.js'
import { isBytes } from '../util/fingerprint.js'
import { type Method, replace } from '../util/patch.js'
import { type Handle, handle } from './handle.js'
import { type CompileDetails, shared, type StartedSpan } from './shared.js'

export interface OpenSpan extends StartedSpan, Handle {}

const DETAILS = {
  label: STRING,
  kind: KIND,
  source: {
    allows: (value: unknown) => typeof value === 'string' || isBytes(value),
    wanted: 'a string, an ArrayBuffer or a typed array',
  },
  data: { allows: () => true, wanted: 'anything' },
  background: BOOLEAN,
}
const LABEL_OR_DETAILS = { allows: isRecord, wanted: 'a label, or { label, kind, source, data, background }' }

function readDetails(where: string, details: string | CompileDetails): CompileDetails {
  if (typeof details === 'string') return { label: details }
  check(`The details of ${where}`, details, LABEL_OR_DETAILS)
  checkOptions(where, details, DETAILS)
  if (details.kind) shared.declaredKinds.add(details.kind)
  return details
}

/**
 * Runs `fn`, sync or async, inside a span, and returns what it returns.
 * @throws TypeError if `details` is ill-formed; and whatever `fn` throws.
 */
export function compile<T>(details: string | CompileDetails, fn: () => T): T
export function compile<T>(details: string | CompileDetails, fn: () => T, extra?: unknown): T {
  if (extra !== undefined) {
    shared.provider!.warn(
      'compile() ignores its third argument. Give the details first: compile({ label, kind, background }, fn).',
    )
  }
  const checked = readDetails('compile()', details)
  check('The second argument of compile()', fn, FUNCTION)
  return shared.provider!.compile(checked, fn, captureStack())
}

/**
 * Opens a span that lasts until its `end()`. It is also the way to pause a test's clock by hand.
 * @throws TypeError if `details` is ill-formed.
 */
export function startCompile(details: string | CompileDetails): OpenSpan
export function startCompile(details: string | CompileDetails, extra?: unknown): OpenSpan {
  if (isRecord(extra)) {
    shared.provider!.warn(
      'startCompile() ignores its second argument. Give the details in one: startCompile({ label, kind }).',
    )
  }
  const checked = readDetails('startCompile()', details)
  const span = shared.provider!.startCompile(checked, captureStack())
  return { ...span, ...handle(span.end) }
}

/**
 * Makes every call of `object[method]` a span, labelled with the method's name unless `details` gives a label.
 * @throws TypeError if that is no function, or cannot be replaced (as on an ES module's namespace).
 */
export function instrument<T extends object>(
  object: T,
  method: keyof T,
  details: string | CompileDetails = {},
): Handle {
  const checked = readDetails('instrument()', details)
  const spanDetails = { ...checked, label: checked.label ?? String(method) }
  const original: unknown = (object as T | undefined)?.[method]
  if (typeof original !== 'function') {
    throw new TypeError(
      `${PREFIX} instrument() needs a method, but ${show(method)} is ${show(original)} on that object.`,
    )
  }

  let active = true
  const timed = <R>(call: () => R): R => (active ? shared.provider!.compile(spanDetails, call, captureStack()) : call())
  const wrapper = new Proxy(original as Method, {
    apply: (target, self, args) => timed(() => Reflect.apply(target, self, args)),
    construct: (target, args, newTarget) => timed(() => Reflect.construct(target, args, newTarget) as object),
  })
  const restore = replace(object, method, wrapper)
  return handle(() => {
    active = false
    restore()
  })
}
