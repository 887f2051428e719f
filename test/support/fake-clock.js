// Puts a hand-driven clock in the realm's registry before the plugin's modules look there.
export const clock = (globalThis.fakeClock ??= {
  time: 0,
  pass(ms) {
    this.time += ms
  },
})

globalThis[Symbol.for('vitest-compile-clock.v2')] ??= { clock: { now: () => clock.time, timeOrigin: 0 } }
