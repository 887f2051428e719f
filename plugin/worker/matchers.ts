import type { Method } from '../clock/patch.js'
import type { VitestApi } from '../internals/vitest.js'
import type { BudgetOptions, CompileExpectation } from './api.js'
import { judgeCompiles, judgeRecompiles, judgeRunTime, type Outcome, type Place } from './blocks.js'
import type { Session } from './session.js'

type Matchers = Parameters<VitestApi['expect']['extend']>[0]

interface MatcherState {
  isNot: boolean
  assertion?: object
}

/** They throw their own errors, as Vitest's would point at the plugin and not at the user's line. */
export function addMatchers({ chai, expect }: VitestApi, session: () => Session): void {
  async function match({ isNot, assertion }: MatcherState, name: string, block: (place: Place) => Promise<Outcome>) {
    const current = session()
    const message = assertion && (chai.util.flag(assertion, 'message') as string | undefined)
    await current.judge(
      `expect(fn).${isNot ? 'not.' : ''}${name}()`,
      () => current.ownerFor(name),
      block,
      !isNot,
      message ? `${message}: ` : '',
    )
    return { pass: !isNot, message: () => '' }
  }

  const matchers: Matchers = {
    expectWithin(fn, ms: number, options?: BudgetOptions) {
      return match(this, 'expectWithin', (place) => judgeRunTime(place, ms, fn, options))
    },
    toCompile(fn, expectation?: CompileExpectation) {
      return match(this, 'toCompile', (place) => judgeCompiles(place, fn, expectation))
    },
    toRecompile(fn, options?: { kind?: string }) {
      return match(this, 'toRecompile', (place) => judgeRecompiles(place, fn, options))
    },
  }
  expect.extend(matchers)

  // Vitest awaits a matcher itself. Whether the test does shows only on the promise that Vitest hands it.
  for (const name of Object.keys(matchers)) {
    chai.Assertion.overwriteMethod(
      name,
      (original: Method) =>
        function (this: object, ...args: unknown[]) {
          return session().failUnlessAwaited(`expect(fn).${name}()`, original.apply(this, args))
        },
    )
  }
}
