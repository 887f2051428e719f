// Has the plugin's modules capture a hand-driven clock in the place of the real one.
import { replace } from '../../plugin/platform/patch.ts'

export const clock = (globalThis.fakeClock ??= {
  time: 0,
  pass(ms) {
    this.time += ms
  },
})

const restore = replace(Object.getPrototypeOf(performance), 'now', () => clock.time)
await import('../../plugin/platform/realm.ts')
restore()
