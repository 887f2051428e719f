import { closeSync, mkdtempSync, openSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { boardReader, boardWriter, lookTimeCounter } from '../../plugin/blocked/board.ts'

function openBoard() {
  const folder = mkdtempSync(join(tmpdir(), 'board-'))
  const file = openSync(join(folder, 'board'), 'w+')
  onTestFinished(() => (closeSync(file), rmSync(folder, { recursive: true })))
  const read = () =>
    boardReader(file)().map((part) => [part.file.id, part.state.count, part.readOutcomes().map(({ id }) => id)])
  return { file, read }
}
const message = (count, more) => ({ count, outcomes: [], isReset: false, ...more })

test("each worker's part has its file, its latest state, and the results that Vitest has not sent", () => {
  const { file, read } = openBoard()
  const [first, third] = [1, 3].map((place) => boardWriter(file, place))
  first(message(1, { file: { id: 'ä' } }))
  third(message(1, { file: { id: 'c' } }))
  first(message(2, { outcomes: [{ id: 'sent' }] }))
  first(message(3, { outcomes: [{ id: '着\n' }], isReset: true }))
  first(message(4, { outcomes: [{ id: 'last' }] }))
  expect(read()).toEqual([
    ['ä', 4, ['着\n', 'last']],
    ['c', 1, []],
  ])
})

test('a result that does not fit is left out, and the state still gets through', () => {
  const { file, read } = openBoard()
  const write = boardWriter(file, 1)
  write(message(1, { file: { id: 'a' } }))
  write(message(2, { outcomes: [{ id: 'huge', result: 'x'.repeat(2 ** 20) }] }))
  expect(read()).toEqual([['a', 2, []]])
})

test('the time spent looking at timeouts adds up over the workers', () => {
  const { file } = openBoard()
  const [first, second] = [1, 2].map((place) => lookTimeCounter(file, place))
  expect([first(100), second(50), first(1)]).toEqual([100, 150, 151])
})
