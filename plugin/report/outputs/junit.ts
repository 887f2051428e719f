import type { Property } from '../../vitest/host/reporters.js'
import { timingIn } from '../model.js'

export function junitProperties(meta: object): Property[] {
  const timing = timingIn(meta)
  if (!timing) return []
  const { wall, compile, run, count, budget, compileBudget, cpuWait, gpuWait } = timing
  const limits = budget && { 'budget.limit': budget.limit, 'budget.used': budget.used }
  const compileLimits = compileBudget && {
    'compileBudget.limit': compileBudget.limit,
    'compileBudget.used': compileBudget.used,
  }
  const values = {
    wall,
    compile,
    run,
    count,
    ...(cpuWait && { cpuWait }),
    ...(gpuWait !== undefined && { gpuWait }),
    ...limits,
    ...compileLimits,
  }
  return Object.entries(values).map(([name, value]) => ({ type: `compileClock.${name}`, message: String(value) }))
}
