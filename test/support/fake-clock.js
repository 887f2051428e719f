// Has the plugin's modules capture a hand-driven clock in the place of the real one.

export const clock = (globalThis.fakeClock ??= {
  time: 0,
  pass(ms) {
    this.time += ms
  },
})

const prototype = Object.getPrototypeOf(performance)
const { now } = prototype
prototype.now = () => clock.time
await import('../../plugin/util/realm.ts')
prototype.now = now
