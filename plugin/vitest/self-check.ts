// Pushes probes through Vitest's real timeouts, with no waiting, so that a private part that has moved is an error
// at start-up and never a timeout that silently does not pause.
import { missing, type Patched } from '../util/patch-table.js'
import { type Method, replace } from '../util/patch.js'
import { AROUND_TIMEOUT, type AroundHook } from './around-hooks.js'
import type { Runner } from './runner.js'
import { inertLimit, type Timeouts } from './timeouts.js'
import type { VitestApi } from './types.js'

/** In ms. No user has this timeout, so it tells a probe's timer from any other. */
const PROBE_TIMEOUT = 987_654

/**
 * Gives the hook that `register` makes, as Vitest's `withTimeout` has wrapped it. The suite collector's `on` is
 * replaced meanwhile, so the hook is never registered.
 */
function makeHook({ TestRunner }: VitestApi, register: () => void): Method {
  const collector = TestRunner.getCurrentSuite()
  const on: unknown = Reflect.get(collector, 'on')
  let made: Method | undefined
  Reflect.set(collector, 'on', (_: string, hook: Method) => (made = hook))
  try {
    register()
  } finally {
    Reflect.set(collector, 'on', on)
  }
  if (typeof made !== 'function') throw missing('hookCollector')
  return made
}

async function runProbe(vitest: VitestApi): Promise<unknown> {
  const hook = makeHook(vitest, () => vitest.afterAll(() => {}, PROBE_TIMEOUT))
  return hook({ file: vitest.TestRunner.getCurrentSuite().file })
}

/**
 * Calls `fn` with stack traces off. Vitest reads the stacks of its errors, which would load source maps for nothing.
 */
function withoutStacks<T>(fn: () => T): T {
  const limit = Error.stackTraceLimit
  Error.stackTraceLimit = 0
  try {
    return fn()
  } finally {
    Error.stackTraceLimit = limit
  }
}

/**
 * Finds the running runner, which Vitest hands to no one. `withTimeout` writes fields to it, so a probe is run with
 * setters for those fields on the prototype.
 */
export async function findRunner(vitest: VitestApi, timeouts: Timeouts): Promise<Runner> {
  const { TestRunner } = vitest
  const statics = ['getCurrentSuite', 'getSuiteHooks', 'getTestFn'] as const
  if (!statics.every((name) => typeof TestRunner?.[name] === 'function')) throw missing('runnerStatics')

  // A custom runner need not extend TestRunner.
  for (const prototype of [TestRunner.prototype, Object.prototype]) {
    const writers = new Set<object>()
    function set(this: object): void {
      writers.add(this)
    }
    timeouts.lastRunner = undefined
    for (const field of timeouts.runnerFields) Object.defineProperty(prototype, field, { configurable: true, set })
    try {
      await withoutStacks(() =>
        timeouts.divert(
          () => inertLimit(),
          () => runProbe(vitest),
        ),
      )
    } finally {
      for (const field of timeouts.runnerFields) Reflect.deleteProperty(prototype, field)
    }
    const [runner = timeouts.lastRunner] = writers
    if (runner) return runner as Runner
  }
  throw missing('runner')
}

/**
 * Runs `probe`, and throws unless its timer is taken over and Vitest reports a timeout. `how` says whether the limit
 * expires, or turns out to have been overrun as the probe returns.
 */
async function mustTimeOut(
  timeouts: Timeouts,
  timer: Patched,
  how: 'expire' | 'overrun',
  probe: () => Promise<unknown>,
) {
  let expire: (() => void) | undefined
  const outcome = withoutStacks(() =>
    timeouts.divert((_role, timeout, onExpire) => {
      if (timeout === PROBE_TIMEOUT) expire = onExpire
      return inertLimit(how === 'overrun')
    }, probe),
  ).then(
    () => false,
    (error: unknown) => /timed out/i.test(String(error)),
  )
  if (!expire) throw missing(timer)
  if (how === 'expire') withoutStacks(expire)
  if (!(await outcome)) throw missing(how === 'overrun' ? 'taskClock' : timer)
}

export async function selfCheck(vitest: VitestApi, timeouts: Timeouts): Promise<void> {
  const { aroundEach, expect, vi } = vitest
  if (timeouts.answersLastCheck) await mustTimeOut(timeouts, 'taskTimer', 'overrun', () => runProbe(vitest))

  const around = withoutStacks(() => makeHook(vitest, () => aroundEach(async () => {}, PROBE_TIMEOUT))) as AroundHook
  if (around[AROUND_TIMEOUT] !== PROBE_TIMEOUT) throw missing('aroundTimeout')

  const never = (): Promise<never> => new Promise(() => {})
  for (const name of ['waitFor', 'waitUntil'] as const) {
    await mustTimeOut(timeouts, name, 'expire', () => {
      // The real `vi.isFakeTimers` builds Vitest's fake timers, which would then never fake what a setup file adds to
      // the realm.
      const restore = replace(vi, 'isFakeTimers', () => false)
      try {
        return timeouts.withoutIntervals(() => vi[name](never, PROBE_TIMEOUT))
      } finally {
        restore()
      }
    })
  }
  // `expect.poll` refuses to run outside a test, so only its source text is checked.
  if (!timeouts.pollCallback.test(String(Reflect.get(expect, 'poll')))) {
    throw missing('poll')
  }
}
