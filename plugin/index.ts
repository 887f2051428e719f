import './run/vitest-types.js'

export type { Timing } from './protocol.js'
export type { Span } from './toolkit/shared.js'
export type { BudgetOptions, CompileExpectation } from './run/public-api.js'
export { currentTiming, expectWithin, precompile } from './run/public-api.js'
