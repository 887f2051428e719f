import './worker/vitest-types.js'

export type { Timing } from './protocol.js'
export type { Span } from './platform/shared.js'
export type { BudgetOptions, CompileExpectation } from './worker/public-api.js'
export { currentTiming, expectWithin, precompile } from './worker/public-api.js'
