import { expect } from 'vitest'

/** Checks the rules of the Trace Event format that a viewer relies on, and returns the slices. */
export function checkTrace({ traceEvents }) {
  for (const event of traceEvents) {
    expect(event).toMatchObject({
      name: expect.any(String),
      ph: expect.stringMatching(/^[XM]$/),
      pid: expect.any(Number),
      tid: expect.any(Number),
    })
    if (event.ph === 'M') {
      expect(event).toMatchObject({
        name: expect.stringMatching(/^(process|thread)_name$/),
        args: { name: expect.any(String) },
      })
    } else expect(event.ts >= 0 && event.dur >= 0 && typeof event.cat === 'string').toBe(true)
  }
  const slices = traceEvents.filter(({ ph }) => ph === 'X')
  const crosses = (a, b) =>
    a.pid === b.pid && a.tid === b.tid && a.ts < b.ts && b.ts < a.ts + a.dur && a.ts + a.dur < b.ts + b.dur
  expect(slices.filter((a) => slices.some((b) => crosses(a, b)))).toEqual([])
  return slices
}
