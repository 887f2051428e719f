import { stripVTControlCharacters } from 'node:util'
import { expect, test } from 'vitest'
import { formatColumn, withColumn } from '../../plugin/report/outputs/column.ts'
import { truncateTitle } from '../../plugin/util/width.ts'

const COLD = { wall: 4000, compile: 3900, run: 100, count: 2, byKind: { webgpu: { ms: 3900, count: 2 } } }
const WARM = { wall: 4, compile: 0, run: 4, count: 0, byKind: {}, budget: { limit: 250, used: 2 } }
const line = (name, timing, at, columns) =>
  stripVTControlCharacters(withColumn(name, formatColumn(timing), at, columns))

test('in a wide terminal every cell lines up', () => {
  const lines = [line('cold', COLD, 50, 200), line('a longer name', WARM, 50, 200)]
  expect(lines.map((text) => text.indexOf('run'))).toEqual([78, 78])
})

test('in 80 columns it moves left to fit, and still lines up where it can', () => {
  const lines = [line('cold', COLD, 70, 80), line('a name of some length', COLD, 70, 80), line('warm', WARM, 70, 80)]
  expect(lines.map((text) => text.indexOf('compile'))).toEqual([45, 45, -1])
  expect(lines.map((text) => text.length)).toEqual([79, 79, 80])
})

test('where it does not fit, it goes on the next line', () => {
  const [name, below] = line('x'.repeat(60), COLD, 70, 80).split('\n')
  expect([name.length, below.indexOf('compile')]).toEqual([60, 45])
})

test.for([
  ['a.test.js > fits', 'a.test.js > fits'],
  ['modules/engine/test/lib/model.test.js > draws', 'modules/engine/…/model.test.js > draws'],
  [
    'modules/engine/test/model.test.js > device:webgpu > norms > of a matrix',
    '…/model.test.js > devic…ms > of a matrix',
  ],
  [`${'long'.repeat(20)}.test.js > draws`, 'longlonglonglon…longlong.test.js > draws'],
])('%s is cut in the middle', ([title, cut]) => expect(truncateTitle(title, 40)).toBe(cut))
