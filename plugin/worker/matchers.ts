import { customMessage, type VitestApi } from '../internals/vitest.js'
import type { BudgetOptions, CompileExpectation } from './api.js'
import { judgeCompiles, judgeRecompiles, judgeRunTime, type Outcome, type Place } from './blocks.js'
import type { Session } from './session.js'

type Matchers = Parameters<VitestApi['expect']['extend']>[0]

interface MatcherState {
  isNot: boolean
  assertion?: object
}

/** They throw their own errors, as Vitest's would point at the plugin and not at the user's line. */
export function createMatchers(session: () => Session): Matchers {
  async function match({ isNot, assertion }: MatcherState, name: string, block: (place: Place) => Promise<Outcome>) {
    const current = session()
    const message = customMessage(assertion)
    await current.judge(
      `expect(fn).${isNot ? 'not.' : ''}${name}()`,
      () => current.ownerFor(name),
      block,
      !isNot,
      message ? `${message}: ` : '',
    )
    return { pass: !isNot, message: () => '' }
  }

  return {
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
}
