// A fault in the plugin's bookkeeping never reaches the call that it watches.
import { beforeEach, describe, expect, test, vi } from 'vitest'
import { asksForDebug } from '../../plugin/util/debug.ts'
import { checkHooksAreOn } from '../../plugin/util/guard.ts'
import { Patches } from '../../plugin/util/patch.ts'

const fail = () => {
  throw new TypeError('the password is secret')
}
let warn
beforeEach(() => {
  warn = vi.spyOn(console, 'warn').mockImplementation(() => {})
  return () => warn.mockRestore()
})

function watched(part, hook, original = (value) => value + 1) {
  const call = vi.fn(original)
  const target = { call: (...args) => call(...args) }
  new Patches().method(part, target, 'call', hook)
  return { target, call }
}

describe('a hook that throws', { meta: { hasFaultyHook: true } }, () => {
  test.for([
    ['before the call', 'sockets', fail],
    ['after the call', 'clocks', (proceed) => fail(proceed())],
  ])('%s lets it be made once, and is switched off with one warning', ([, part, hook]) => {
    const spied = vi.fn(hook)
    const { target, call } = watched(part, spied)
    expect([target.call(1), target.call(2), call.mock.calls, spied.mock.calls.length]).toEqual([2, 3, [[1], [2]], 1])
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/^(?!.*secret).*threw TypeError, and was switched off/)]])
  })

  test('fails a check that needs it, and no other', () => {
    watched('wasm', fail).target.call(1)
    expect(() => checkHooksAreOn('toCompile', (kind) => kind === 'wasm')).toThrow('no longer sees wasm')
    expect(() => checkHooksAreOn('toCompile', (kind) => kind === 'webgl')).not.toThrow()
  })
})

test("the call's own error comes through, and is no fault of the hook", () => {
  const { target } = watched('addons', (proceed) => proceed(), fail)
  expect(() => target.call()).toThrow('the password is secret')
  expect(warn).not.toHaveBeenCalled()
})

test('DEBUG is a list of names', () => {
  const values = ['compile-clock', 'vite:*,compile-clock', '*', 'vite:*', '-compile-clock', undefined]
  expect(values.map((value) => asksForDebug(value))).toEqual([true, true, true, false, false, false])
})
