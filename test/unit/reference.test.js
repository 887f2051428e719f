import { expect, test } from 'vitest'
import { combine } from '../../plugin/baseline/reference.ts'

test.for([
  ['short ones count by the quicker', { ms: 3 }, { ms: 1 }, { ms: 1 }],
  ['long ones on an idle machine count by their mean', { ms: 3, load: 1 }, { ms: 1, load: 1.1 }, { ms: 2, load: 1 }],
  ['a busy machine does not pass for a slow one', { ms: 12, load: 1.5 }, { ms: 1, load: 8 }, { ms: 1, load: 8 }],
  ['one crowded start-up makes no busy machine', { ms: 3, load: 2 }, { ms: 1, load: 1 }, { ms: 1, load: 1 }],
])('of the references around a file, %s', ([, before, after, both]) => {
  expect(combine(before, after, { run: 100 })).toEqual(both)
})

test.for([
  ['one quiet core makes no idle machine', 6, 6],
  ['nor does that wait alone make a busy one', 1.1, 1],
])('where the file has waited for a CPU, %s', ([, load, wanted]) => {
  expect(combine({ ms: 1, load: 1 }, { ms: 1, load }, { run: 100, cpuWait: 80 }).load).toBe(wanted)
})
