import fc from 'fast-check'
import { expect, test } from 'vitest'
import { split } from '../../plugin/timeline/split.ts'
import { msIn, totalOfTrack } from '../../plugin/timeline/track.ts'
import { SEEDED, World } from '../support/world.js'

const mode = fc.constantFrom('queued', 'blocking', 'foreground', 'background')
const limit = fc.oneof(fc.constant(Infinity), fc.integer({ min: 1, max: 60 }))
const steps = fc.array(
  fc.oneof(
    fc.record({
      do: fc.constant('open'),
      mode,
      kind: fc.constantFrom('a', 'b'),
      compileTimeout: limit,
      nested: fc.boolean(),
    }),
    fc.record({ do: fc.constant('shift'), which: fc.nat(), mode }),
    fc.record({ do: fc.constant('close'), which: fc.nat() }),
    fc.record({ do: fc.constant('deadline'), timeout: fc.integer({ min: 1, max: 60 }) }),
    fc.record({ do: fc.constant('stop'), which: fc.nat() }),
    {
      weight: 3,
      arbitrary: fc.record({ do: fc.constant('pass'), ms: fc.integer({ min: 1, max: 20 }), busy: fc.boolean() }),
    },
  ),
  { maxLength: 60, size: 'max' },
)

/** Plays the steps, and notes for every single ms which spans earned it. */
function play(script, world = new World()) {
  const [spans, deadlines, earners] = [[], [], []]
  const earns = ({ mode: now, closed, since, compileTimeout }) =>
    !closed && now !== 'queued' && world.time <= since + compileTimeout && (now !== 'background' || !world.busy)
  const onMs = () => earners.push(spans.filter(earns).map(({ kind, mode: now }) => ({ kind, mode: now })))
  const runSince = (start) => earners.slice(start).filter((earned) => !earned.length).length

  for (const step of script) {
    const span = spans[step.which % spans.length]
    if (step.do === 'pass') world.pass(step.ms, { busy: step.busy, onMs })
    if (step.do === 'open') {
      const live = world.open(step.mode, step)
      if (step.nested) world.clock.nesting.context.enter(live)
      spans.push({ ...step, live, since: step.mode === 'queued' ? undefined : world.time })
    }
    if (step.do === 'shift' && span) {
      world.clock.shift(span.live, (span.mode = step.mode))
      if (step.mode !== 'queued') span.since ??= world.time
    }
    if (step.do === 'close' && span) {
      world.clock.close(span.live)
      span.closed = true
    }
    if (step.do === 'deadline') {
      const entry = { timeout: step.timeout, start: world.time, fired: [] }
      entry.deadline = world.deadline(step.timeout, Infinity, () => entry.fired.push(runSince(entry.start)))
      deadlines.push(entry)
    }
    const entry = deadlines[step.which % deadlines.length]
    if (step.do === 'stop' && entry && !entry.fired.length) {
      entry.stopped ??= { result: entry.deadline.stop(), run: runSince(entry.start) }
    }
  }
  world.clock.advance()
  return { world, spans, deadlines, earners, runSince, onMs }
}

const union = (earners, wanted) => earners.filter((earned) => earned.some(wanted)).length

test('the timeline equals a brute-force union: in all, by kind, for a budget, and in any past period', () => {
  fc.assert(
    fc.property(steps, fc.nat(), fc.nat(), (script, a, b) => {
      const world = new World()
      const admits = (span) => span.kind === 'a'
      const budget = world.clock.stretch(world.clock.openAccount({ admits, takesBlocking: true }))
      const read = world.clock.stretch().read
      const { earners } = play(script, world)
      const compile = union(earners, () => true)
      expect(read()).toEqual({ wall: earners.length, compile, run: earners.length - compile })
      for (const name of ['a', 'b']) {
        expect(msIn(world.clock.timeline.byKind[name], { from: 0, to: Infinity })).toBe(
          union(earners, ({ kind }) => kind === name),
        )
      }
      expect(budget.read().compile).toBe(union(earners, (span) => span.kind === 'a' || span.mode === 'blocking'))
      const [from, to] = [a, b].map((time) => time % (earners.length + 1)).toSorted((x, y) => x - y)
      expect(split(world.clock.timeline, { from, to }).compile).toBeCloseTo(union(earners.slice(from, to), () => true))
    }),
    SEEDED,
  )
})

test("the spans' shares add up to the compile time", () => {
  fc.assert(
    fc.property(steps, (script) => {
      const {
        world: { clock: ledger },
        spans,
      } = play(script)
      expect(spans.reduce((sum, { live }) => sum + ledger.shareOf(live.entry), 0)).toBeCloseTo(
        totalOfTrack(ledger.timeline.compile),
        6,
      )
    }),
    SEEDED,
  )
})

test('a deadline fires once, never early and never lost', () => {
  fc.assert(
    fc.property(steps, (script) => {
      const { world, spans, deadlines, runSince, onMs } = play(script)
      // While paused it looks every 5 ms.
      const due = deadlines.filter(({ start, timeout, stopped }) => !stopped && runSince(start) >= timeout)
      world.pass(5, { onMs })
      for (const { fired } of due) expect(fired).toHaveLength(1)

      for (const span of spans) world.clock.close(Object.assign(span, { closed: true }).live)
      world.pass(70, { onMs })
      for (const { fired, timeout, stopped } of deadlines) {
        expect(fired.map((run) => run >= timeout)).toEqual(stopped ? [] : [true])
        if (stopped) {
          expect(stopped.result).toMatchObject({
            run: stopped.run,
            overrun: stopped.run >= timeout ? 'run' : undefined,
          })
        }
      }
      expect(world.timers.size).toBe(0)
      expect(world.metering).toBe(false)
    }),
    SEEDED,
  )
})
