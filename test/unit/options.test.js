import { afterEach, expect, test, vi } from 'vitest'
import { withWasmFlag } from '../../plugin/vitest/browser/provider.ts'
import { resolveOptions } from '../../plugin/options.ts'
import { adapterFor } from '../../plugin/vitest/host/adapter.ts'
import { compileClock } from '../../plugin/plugin.ts'

afterEach(() => vi.unstubAllEnvs())

test.each([
  [null, /options of compileClock\(\) must be an object, but is null/],
  [{ timeout: 1 }, /no option "timeout". Use one of: compileTimeout, blockedTimeout, stallTimeout, runBudget/],
  [{ compileTimeout: -1 }, /"compileTimeout".*0 or more, but is -1/],
  [{ runBudget: '50' }, /"runBudget".*but is "50"/],
  [{ budgetScale: 0 }, /"budgetScale".*above 0, but is 0/],
  [{ sources: { webgpu: 'no' } }, /"sources.webgpu".*true or false, but is "no"/],
  [{ sources: { cuda: true } }, /no option "sources.cuda"/],
  [{ baseline: { tolerance: 0.5 } }, /"baseline.tolerance".*1 or more/],
  [{ ignore: [''] }, /"ignore".*strings that are not empty/],
  [{ budgets: 'off' }, /"budgets".*warn/],
  [{ eager: 1 }, /"eager".*but is 1/],
  [{ reporter: { top: 1.5 } }, /"reporter.top".*whole number/],
  [{ outputFile: 'a.json' }, /"outputFile".*{ json, trace, markdown, html }/],
  [{ outputFile: { json: 'a', trace: 'a' } }, /both "a"/],
  [{ outputFile: { json: 'out/a', trace: './out/a' } }, /both ".\/out\/a"/],
])('%j is refused', (options, message) => {
  expect(() => compileClock(options)).toThrow(message)
})

test('the environment overrides budgetScale', () => {
  vi.stubEnv('COMPILE_CLOCK_BUDGET_SCALE', '2.5')
  expect(resolveOptions({ budgetScale: 4 }).budgetScale).toBe(2.5)
})

test.each(['fast', '-1', '0', 'Infinity'])('a scale of %s in the environment is refused', (value) => {
  vi.stubEnv('COMPILE_CLOCK_BUDGET_SCALE', value)
  expect(() => resolveOptions({})).toThrow(
    `COMPILE_CLOCK_BUDGET_SCALE must be a finite number above 0, but is "${value}"`,
  )
})

test.each(['3.2.4', '4.0.18', '6.0.0'])('Vitest %s is refused', (version) => {
  expect(() => adapterFor(version)).toThrow(`Vitest ${version} is not supported`)
})

test("the Wasm flag joins the user's own --js-flags, once", () => {
  const args = withWasmFlag(withWasmFlag(['--js-flags=--expose-gc', '--other']))
  expect(args).toEqual(['--other', '--js-flags=--expose-gc --no-wasm-lazy-compilation'])
})
