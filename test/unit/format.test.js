import { expect, test } from 'vitest'
import {
  decodePath,
  errorText,
  formatLine,
  relativePath,
  relativeSite,
  formatMsAgainst,
} from '../../plugin/util/format.ts'
import { cutApart, truncate } from '../../plugin/util/width.ts'

test.for([
  ['/app', '/app/test/a.ts', 'test/a.ts'],
  ['/app/web/', '/app/shared/a.ts', '../shared/a.ts'],
  ['C:/my app', 'C:\\my app\\test\\a.ts', 'test/a.ts'],
  ['/app', 'node:fs', 'node:fs'],
])('from %s, %s is shown as %s', ([root, path, shown]) => {
  expect(relativePath(root, path)).toBe(shown)
  expect(formatLine(relativeSite(root, { file: path, line: 3, column: 1 }))).toBe(`${shown}:3`)
})

test('a % that is no escape stays in a path', () => {
  expect(['/my%20app', '/100%/a'].map(decodePath)).toEqual(['/my app', '/100%/a'])
})

test('whatever is thrown has a text', () => {
  const thrown = [new Error('broken'), 7, null, Object.create(null)]
  expect(thrown.map(errorText)).toEqual(['broken', '7', 'null', 'an error that cannot be shown'])
})

test.for([
  [50.25, 50, '50.25ms'],
  [1001, 1000, '1001ms'],
  [50.0001, 50, '50.001ms'],
  [51.4, 50, '51ms'],
  [49.9, 50, '50ms'],
])('%d ms beside a limit of %d ms reads %s', ([ms, limit, text]) => {
  expect(formatMsAgainst(ms, limit)).toBe(text)
})

test('two names are never cut to the same text', () => {
  const names = ['left', 'right'].map((side) => `a very long name of the ${side} kernel with a very long ending`)
  const cut = cutApart([...names, names[0], 'short'], 20, truncate)
  expect(cut).toEqual([expect.stringMatching('left'), expect.stringMatching('right'), cut[0], 'short'])
})
