import { AsyncLocalStorage } from 'node:async_hooks'
import { describe, expect, test } from 'vitest'
import { Clock } from '../../plugin/clock/clock.ts'
import { Owners } from '../../plugin/run/owners.ts'

function startFile({ inPage = false } = {}) {
  const file = { type: 'suite', name: 'file', meta: {} }
  file.file = file
  const ended = []
  const owners = new Owners(file, {
    context: { settings: {}, clock: new Clock() },
    onEnd: ({ task, shared }, isLast) =>
      ended.push(`${shared ? 'any in ' : ''}${task.name}${isLast ? '' : ', for now'}`),
    createStorage: () => (inPage ? undefined : new AsyncLocalStorage()),
  })
  const start = (name, rest) => owners.start({ type: 'test', name, file, meta: {}, ...rest })
  const running = () => owners.find() && `${owners.find().shared ? 'any in ' : ''}${owners.find().task.name}`
  return { owners, start, running, ended }
}

test('code belongs to the innermost task that is running, and to no one after the file', () => {
  const { owners, start, running } = startFile()
  const suite = start('suite', { type: 'suite' })
  const inner = start('inner', { suite: suite.task })
  const seen = [inner, suite, owners.file].map((attempt) => [running(), owners.end(attempt)][0])
  expect([...seen, running()]).toEqual(['inner', 'suite', 'file', undefined])
})

test('a new attempt ends the last, and a suite ends what still runs in it', () => {
  const { owners, start, ended } = startFile()
  const first = start('flaky')
  const second = owners.start(first.task)
  expect([first.ended, owners.find() === second]).toEqual([true, true])
  owners.end(owners.file)
  expect(ended).toEqual(['flaky, for now', 'flaky', 'file'])
})

describe('with concurrent tests', () => {
  test('Node follows each across awaits', async () => {
    const { owners, start, running } = startFile()
    const attempts = ['a', 'b'].map((name) => start(name, { concurrent: true }))
    const later = () => Promise.resolve().then(running)
    expect(await Promise.all(attempts.map((attempt) => owners.runAs(attempt, later)))).toEqual(['a', 'b'])
  })

  test('a page cannot tell, until one is left', () => {
    const { owners, start, running } = startFile({ inPage: true })
    const [a] = ['a', 'b'].map((name) => start(name, { concurrent: true }))
    expect(running()).toBe('any in file')
    owners.end(a)
    expect(running()).toBe('b')
  })

  test('asking passes over a test that has skipped itself, and changes nothing', () => {
    const { start, running, ended } = startFile({ inPage: true })
    const [a] = ['a', 'b'].map((name) => start(name, { concurrent: true }))
    a.task.mode = 'skip'
    expect([running(), ended]).toEqual(['b', []])
    start('c', { concurrent: true })
    expect(ended).toEqual(['a'])
  })
})

test("what a finished test left behind is not the next test's work", () => {
  const { owners, start, running } = startFile()
  owners.expectLeftovers()
  const early = start('early')
  owners.end(early)
  const next = start('next')
  expect([owners.runAs(early, running), owners.runAs(next, running)]).toEqual(['any in file', 'next'])
})
