// Type-checked against the built package, under `strict`, with no DOM types and no set-up. It is never run.
import { describe, expect, expectTypeOf, test } from 'vitest'
import { currentTiming, expectWithin, precompile, type Timing } from 'vitest-compile-clock'
import {
  compile,
  instrument,
  onCompile,
  recordCompiles,
  type Span,
  startCompile,
  timed,
  timedScope,
  Timer,
} from 'vitest-compile-clock/core'
import { compileClock, type Report } from 'vitest-compile-clock/plugin'
import { defineConfig } from 'vitest/config'

defineConfig({
  plugins: [
    compileClock(),
    compileClock({ baseline: undefined, runBudget: undefined, outputFile: { json: undefined } }),
    compileClock({ reporter: { top: 3 }, sources: { wasm: false }, outputFile: { json: 'a' } }),
  ],
})
// @ts-expect-error: no such option
compileClock({ timeout: 1 })

describe('suite', { meta: { runBudget: false } }, () => {
  test(
    'api',
    { meta: { runBudget: 5, compileBudget: 5, compileTimeout: 0 } },
    async ({ task, expectWithin: within }) => {
      expectTypeOf(expectWithin(5)).toEqualTypeOf<void>()
      expectTypeOf(within(5, async () => 'a', { samples: 3, reduce: 'min' })).toEqualTypeOf<Promise<string>>()
      expectTypeOf(task.meta.compileClock).toEqualTypeOf<Timing | undefined>()
      expectTypeOf(currentTiming().run).toBeNumber()
      expectTypeOf(await precompile(async () => 1)).toEqualTypeOf<{ value: number; spans: Span[] }>()
      await expect(() => {}).expectWithin(5, { warmup: 1 })
      await expect.soft(() => {}).not.toCompile({ kind: 'wasm' })
      await expect(() => {}).not.toRecompile()
      // @ts-expect-error: a budget is a number
      await expect(() => {}).expectWithin('5')
    },
  )
})

// @ts-expect-error: a budget is a number
test('meta', { meta: { runBudget: '5' } }, () => {})

export async function core(report: Report): Promise<void> {
  using _span = startCompile({ label: 'a', source: new Uint8Array() })
  using _listener = onCompile({ onEnd: (span) => span.site?.line })
  using _hook = instrument({ build() {} }, 'build')
  // @ts-expect-error: no such method
  instrument({ build() {} }, 'make')
  expectTypeOf(compile('a', () => 1)).toEqualTypeOf<number>()
  expectTypeOf((await recordCompiles(async () => 1)).value).toBeNumber()
  expectTypeOf(new Timer().time('a', () => 1)).toEqualTypeOf<number>()
  expectTypeOf(timedScope('a', () => 1, { sync: async () => {} })).toEqualTypeOf<Promise<number>>()
  expectTypeOf(timed((a: string) => a.length)('a')).toEqualTypeOf<number>()
  expectTypeOf(report.files[0]!.tests[0]!.spans[0]!.ms).toBeNumber()
}

export class Model {
  @timed
  fit(steps: number): number {
    return steps
  }

  @timed({ label: 'save' })
  async save(): Promise<void> {}
}
