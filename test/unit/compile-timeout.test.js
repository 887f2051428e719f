import { expect, test } from 'vitest'
import { compileTimeoutOf } from '../../plugin/run/meta.ts'

const aTest = (timeout, meta = {}) => ({ type: 'test', timeout, meta })
const SUITE = { type: 'suite', meta: {} }

test.for([
  ['a minute by default', aTest(5000), {}, 5000, 60_000],
  ["never under the test's timeout", aTest(300_000), {}, 1000, 300_000],
  ["nor under a hook's", SUITE, {}, 300_000, 300_000],
  ['what the option states', aTest(300_000), { compileTimeout: 60_000 }, 300_000, 60_000],
  ['what meta states', aTest(300_000, { compileTimeout: 10 }), {}, 300_000, 10],
])('the compile timeout is %s', ([, task, settings, timeout, wanted]) => {
  expect(compileTimeoutOf(task, settings, timeout)).toBe(wanted)
})
