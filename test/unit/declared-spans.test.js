import { afterEach, expect, onTestFinished, test, vi } from 'vitest'
import { compile, instrument, onCompile, recordCompiles, startCompile, Stopwatch } from '../../plugin/core.ts'
import { clock } from '../support/fake-clock.js'

const take = (ms, value) => () => (clock.pass(ms), value)
const failWith = (error) => () => {
  throw error
}
function listen(listener) {
  const handle = onCompile(listener)
  onTestFinished(() => handle.dispose())
  return handle
}
afterEach(() => vi.restoreAllMocks())

test('overlapping spans count as their union', async () => {
  const recording = await recordCompiles(() => {
    const first = startCompile('first')
    clock.pass(10)
    const second = startCompile({ kind: 'other' })
    clock.pass(10)
    first.end()
    clock.pass(10)
    second.end()
    clock.pass(5)
    return 'value'
  })
  expect(recording).toMatchObject({
    value: 'value',
    wall: 35,
    compile: 30,
    run: 5,
    spans: [{ label: 'first', kind: 'custom' }, { label: 'other' }],
  })
  expect(recording.spans[1].parentId).toBeUndefined()
})

test('recordCompiles with a kind lists and credits only that kind', async () => {
  const recording = await recordCompiles(() => ['a', 'b'].map((kind) => compile({ kind }, take(10))), { kind: 'b' })
  expect(recording).toMatchObject({ compile: 10, run: 10, spans: [{ kind: 'b' }] })
})

test('passes know their parent across an await, and carry data and errors', async () => {
  const error = new Error('bad pass')
  const job = (name) =>
    compile(name, async () => {
      await Promise.resolve()
      expect(() => compile({ label: `${name} pass`, data: { name } }, failWith(error))).toThrow(error)
    })
  const {
    spans: [a, b, ...passes],
  } = await recordCompiles(() => Promise.all([job('a'), job('b')]))
  expect(passes).toMatchObject([
    { parentId: a.id, data: { name: 'a' }, error },
    { parentId: b.id, data: { name: 'b' }, error },
  ])
  expect(b.parentId).toBeUndefined()
})

test('a span ended twice ends once', () => {
  const onEnd = vi.fn()
  listen({ onEnd })
  const span = startCompile('once')
  span.end()
  span.end(new Error('late'))
  span.dispose()
  expect(onEnd.mock.calls.map(([{ error }]) => error)).toEqual([undefined])
})

test('equal sources have equal fingerprints, and listeners do not get their text', async () => {
  const sources = [
    'secret text',
    'secret text',
    'secret texu',
    new Uint8Array([9, 1, 2]).subarray(1),
    new Uint8Array([1, 2]).buffer,
  ]
  const { spans } = await recordCompiles(() => sources.map((source) => compile({ source }, take(0))))
  const hashes = spans.map(({ fingerprint }) => fingerprint)
  expect(hashes.map((hash) => hashes.indexOf(hash))).toEqual([0, 0, 2, 3, 3])
  expect(JSON.stringify(spans)).not.toContain('secret')
})

test('a listener that throws or rejects is reported, and harms no one', async () => {
  const report = vi.spyOn(console, 'error').mockImplementation(() => {})
  const onEnd = vi.fn()
  listen({ onStart: failWith(new Error('thrown')), onEnd: () => Promise.reject(new Error('rejected')) })
  listen({ onEnd })
  expect(compile('shader', () => 42)).toBe(42)
  await Promise.resolve()
  expect(onEnd).toHaveBeenCalledOnce()
  expect(report.mock.calls.map(([, error]) => error.message)).toEqual(['thrown', 'rejected'])
})

test('a listener may unsubscribe itself or another, or compile, while it is called', () => {
  const heard = []
  const once = listen({ onStart: () => (heard.push('once'), once.dispose(), victim.dispose()) })
  const victim = listen({ onStart: () => heard.push('victim') })
  listen({ onEnd: ({ label }) => (heard.push(label), compile('echo', take(0))) })
  compile('first', take(0))
  expect(heard).toEqual(['once', 'first', 'echo'])
})

test("a listener's own time is run time", async () => {
  listen({ onStart: take(100), onEnd: take(100) })
  expect(await recordCompiles(() => compile('shader', take(7)))).toMatchObject({ compile: 7, run: 200 })
})

test('instrument keeps the receiver, name and length, and can be undone', async () => {
  class Jit {
    base = 40
    build(extra) {
      clock.pass(5)
      return this.base + extra
    }
  }
  const jit = new Jit()
  const handle = instrument(jit, 'build', { kind: 'jit' })
  expect([jit.build.name, jit.build.length]).toEqual(['build', 1])
  expect(await recordCompiles(() => jit.build(2))).toMatchObject({
    value: 42,
    compile: 5,
    spans: [{ kind: 'jit', label: 'build' }],
  })
  handle[Symbol.dispose]()
  expect(Object.hasOwn(jit, 'build')).toBe(false)
})

test('a Stopwatch leaves time paused by hand out of all three readings', () => {
  const watch = new Stopwatch().start()
  clock.pass(3)
  compile('a', take(10))
  watch.pause()
  compile('b', take(100))
  clock.pass(100)
  watch.resume()
  clock.pass(4)
  watch.stop()
  clock.pass(100)
  expect([watch.wall, watch.compile, watch.run]).toEqual([17, 10, 7])
  expect(watch.reset().wall).toBe(0)
})

test.each([
  [() => compile(3, take(0)), /details of compile\(\) must be a label.*but is 3/],
  [() => compile('label'), /second argument.*a function, but is undefined/],
  [() => startCompile({ lable: 'x' }), /no option "lable". Use one of: label, kind/],
  [() => startCompile({ source: 5 }), /"source".*a string, an ArrayBuffer/],
  [() => instrument({}, 'build'), /needs a method, but "build" is undefined/],
  [() => instrument(Object.freeze({ build() {} }), 'build'), /Cannot wrap "build".*frozen/],
  [() => onCompile({}), /One of onStart and onEnd/],
  [() => new Stopwatch().stop(), /Cannot stop\(\) a Stopwatch that is stopped. Call start/],
  [() => new Stopwatch().start().start(), /Cannot start\(\) a Stopwatch that is running/],
])('bad input is named: %s', (call, message) => {
  expect(call).toThrow(message)
})

test('a lazy thenable does its work once, and is timed only if it is awaited', async () => {
  // oxlint-disable-next-line unicorn/no-thenable -- that is what is being tested
  const query = { then: vi.fn((resolve) => resolve(take(5, 'rows')())) }
  expect(await recordCompiles(async () => await compile('query', () => query))).toMatchObject({
    value: 'rows',
    compile: 5,
  })
  const { spans } = await recordCompiles(() => {
    expect(compile('unused', () => query)).toBe(query)
    return new Promise((resolve) => setImmediate(resolve))
  })
  expect(query.then).toHaveBeenCalledOnce()
  expect(spans[0].end).toBeDefined()
})
