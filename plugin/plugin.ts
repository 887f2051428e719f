import './run/vitest-types.js'

export type { CompileClockOptions } from './options.js'
export { compileClock } from './wiring/plugin.js'
export type { Timing } from './protocol.js'
export type { Report } from './report/model.js'
