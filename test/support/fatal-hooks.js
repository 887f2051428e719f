// For a user, a fault in one of the plugin's hooks is only a warning. In a unit test it is a failure.
import { afterEach, expect } from 'vitest'
import { switchOffListeners } from '../../plugin/util/guard.ts'

const faults = []
switchOffListeners.add((part, error) => faults.push({ part, error }))
afterEach(({ task }) => {
  const found = faults.splice(0)
  if (!task.meta.hasFaultyHook) expect(found).toEqual([])
})
