import './worker/vitest-types.js'

export type { Timing } from './protocol.js'
export { type BudgetOptions, type CompileExpectation, currentTiming, expectWithin, precompile } from './worker/api.js'
