import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { writeText } from '../../plugin/report/outputs/write.ts'

test('a file is replaced whole, and keeps its mode', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'write-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const path = join(folder, 'report.json')
  writeFileSync(path, 'old', { mode: 0o600 })
  const before = statSync(path)
  await writeText(path, 'new')
  expect([readFileSync(path, 'utf8'), readdirSync(folder)]).toEqual(['new', ['report.json']])
  expect(statSync(path).mode).toBe(before.mode)
  expect(statSync(path).ino).not.toBe(before.ino)
})
