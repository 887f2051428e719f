// Spans that the user, or a library, declares.
import { bus } from '../clock/bus.js'
import { rulesOf } from '../clock/kinds.js'
import type { Mode } from '../clock/ledger.js'
import type { LiveSpan } from '../clock/span.js'
import { CallSite } from '../platform/call-site.js'
import { fingerprint, isBytes } from '../platform/fingerprint.js'
import { handle, type Handle } from '../platform/handle.js'
import { whenDone } from '../platform/outcome.js'
import { type Method, replace } from '../platform/patch.js'
import { afterThisCode, notify } from '../platform/realm.js'
import { Reflect } from '../text/builtins.js'
import { BOOLEAN, check, checkOptions, FUNCTION, isRecord, KIND, PREFIX, show, STRING } from '../text/check.js'

export interface CompileDetails {
  /** @default the kind */
  label?: string
  /** @default 'custom' */
  kind?: string
  /** What is being compiled. Only its hash is kept, to find recompiles. */
  source?: string | ArrayBufferLike | ArrayBufferView
  /** Anything; listeners get it as `span.data`. */
  data?: unknown
  /**
   * The work is done off the JS thread, so it counts only while that thread is free.
   * @default false
   */
  background?: boolean
}

export interface OpenSpan extends Handle {
  readonly id: number
  readonly kind: string
  readonly label: string
  readonly start: number
  /** Ends the span. Later calls do nothing. */
  end(error?: unknown): void
}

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
  if (details.kind) bus.watchedKinds.add(details.kind)
  return details
}

function open(details: CompileDetails, mode: Mode, callSite: CallSite): LiveSpan {
  const { kind = 'custom', label = kind, source, data } = details
  const counting = rulesOf(kind).warmsUp ? 'never' : 'leaf'
  const hash = source === undefined ? undefined : fingerprint(source)
  if (hash && typeof source === 'string') bus.sourceTexts?.add(hash, source)
  return bus.open({ kind, label, data, counting, declared: true, callSite }, mode, hash)
}

export function runInSpan<T>(details: CompileDetails, fn: () => T, callSite: CallSite): T {
  const span = open(details, details.background ? 'background' : 'blocking', callSite)
  return whenDone(
    () => bus.nesting.context.run(span, fn),
    (error) => {
      bus.close(span, error)
      bus.nesting.context.leave()
    },
    () => bus.shift(span, details.background ? 'background' : 'foreground'),
  )
}

/**
 * Runs `fn`, sync or async, inside a span, and returns what it returns.
 * @throws TypeError if `details` is ill-formed; and whatever `fn` throws.
 */
export function compile<T>(details: string | CompileDetails, fn: () => T): T
export function compile<T>(details: string | CompileDetails, fn: () => T, extra?: unknown): T {
  if (extra !== undefined) {
    notify('compile() ignores its third argument. Give the details first: compile({ label, kind, background }, fn).')
  }
  const checked = readDetails('compile()', details)
  check('The second argument of compile()', fn, FUNCTION)
  return runInSpan(checked, fn, new CallSite())
}

/**
 * Opens a span that lasts until its `end()`. It is also the way to pause a test's clock by hand.
 * @throws TypeError if `details` is ill-formed.
 */
export function startCompile(details: string | CompileDetails): OpenSpan
export function startCompile(details: string | CompileDetails, extra?: unknown): OpenSpan {
  if (isRecord(extra)) {
    notify('startCompile() ignores its second argument. Give the details in one: startCompile({ label, kind }).')
  }
  const checked = readDetails('startCompile()', details)
  const span = open(checked, checked.background ? 'background' : 'foreground', new CallSite())
  bus.nesting.context.enter(span)

  // If it ends before any other code has had a turn, it blocked the thread throughout.
  let creditBystanders = checked.background ? undefined : bus.ledger.mayBlock(span.entry)
  if (creditBystanders) afterThisCode(() => (creditBystanders = undefined))

  let ended = false
  function end(error?: unknown): void {
    if (ended) return
    ended = true
    bus.close(span, error, creditBystanders)
    bus.nesting.context.leave()
  }
  return { id: span.id, kind: span.kind, label: span.label, start: span.entry.start, end, ...handle(end) }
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
  const timed = <R>(call: () => R): R => (active ? runInSpan(spanDetails, call, new CallSite()) : call())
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
