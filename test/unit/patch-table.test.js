import { expect, test, vi } from 'vitest'
import { Patches } from '../../plugin/util/patch.ts'

const patchNothing = (part) => new Patches().method(part, {}, 'absent', () => {})

test('a required part that is missing is an error that names it', () => {
  expect(() => patchNothing('commonJs')).toThrow("Node's loader of CommonJS was not found")
})

test('an optional one gives one warning, and one that varies by platform none', () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {})
  for (const part of ['sockets', 'sockets', 'webgl']) patchNothing(part)
  expect(warn.mock.calls).toEqual([[expect.stringContaining("A method of Node's sockets was not found, so")]])
})
