import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { changeBaseline, formatBaseline, readBaseline } from '../../plugin/baseline/file.ts'

// What users stored must open, whole, in every later release. Never regenerate this file.
const SAVED = readFileSync(new URL('../../fixtures/saved/version-1/baseline.json', import.meta.url), 'utf8')
const folder = mkdtempSync(join(tmpdir(), 'baseline-'))
afterAll(() => rmSync(folder, { recursive: true }))

function read(content) {
  writeFileSync(join(folder, 'baseline.json'), content)
  return readBaseline(join(folder, 'baseline.json'))
}

test.for([
  ['as it was saved', SAVED],
  ['with a BOM and CRLF', `\uFEFF${SAVED.replaceAll('\n', '\r\n')}`],
  ['after a formatter', JSON.stringify(JSON.parse(SAVED), null, '\t')],
])('version 1 opens whole %s', async ([, content]) => {
  const baseline = await read(content)
  expect(baseline.get('blur.test.js')).toMatchObject({ compiles: 2, recompiles: 1, compileMs: 412 })
  expect(baseline.get('blur.test.js').tests.get('__proto__')).toBe(0.4)
  expect(formatBaseline(new Map([...baseline].toReversed()))).toBe(SAVED)
})

test.for([
  ['a merge conflict', `<<<<<<< HEAD\n${SAVED}`, /marks of a merge conflict/],
  ['a later version', SAVED.replace('"version": 1', '"version": 2'), /version 2, which needs a later release/],
  ['a file that was cut short', SAVED.slice(0, 90), /JSON/],
  ['another JSON file', '[]', /needs "version": 1 and "files"/],
  ['a count that is text', SAVED.replace('"compiles": 2', '"compiles": "2"'), /"compiles" of "blur.test.js" must be/],
  ['a time under 0', SAVED.replace('61', '-61'), /the test "edges > large" of "blur.test.js" must be/],
  ['an endless count', SAVED.replace('"compiles": 2', '"compiles": 1e999'), /"compiles" .* must be a finite number/],
  ['a label with no count', SAVED.replace('"compiles": 2', '"labels": { "a": null }, "compiles": 2'), /the label "a"/],
  ['another encoding', Buffer.from(`\uFEFF${SAVED}`, 'utf16le'), /utf-8/],
])('%s is an error that names the file, the cause and the fix', async ([, content, cause]) => {
  const { message } = await read(content).catch((error) => error)
  for (const part of [/baseline\.json/, cause, /vitest run --update/]) expect(message).toMatch(part)
})

test("updates that run at once keep each other's entries, and clear away a killed one's draft", async () => {
  const shared = join(folder, 'shards')
  const path = join(shared, 'baseline.json')
  const entry = (await read(SAVED)).get('blur.test.js')
  const add = (id) => changeBaseline(path, (old = new Map()) => new Map([...old, [id, entry]]))
  await add('first')
  writeFileSync(`${path}.tmp-0123456789abcdef`, '{')
  writeFileSync(`${path}.tmp`, "the user's own")
  await Promise.all(['a', 'b', 'c'].map(add))
  expect([...(await readBaseline(path)).keys()]).toEqual(['a', 'b', 'c', 'first'])
  expect(readdirSync(shared)).toEqual(['baseline.json', 'baseline.json.tmp'])
})

test.runIf(process.platform === 'linux')(
  'a folder that cannot be written is an error at once',
  { timeout: 10_000 },
  () =>
    expect(changeBaseline('/proc/self/baseline.json', () => new Map())).rejects.toThrow('Cannot write the baseline'),
)
