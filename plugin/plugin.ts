import './worker/vitest-types.js'

export type { CompileClockOptions } from './host/options.js'
export { compileClock } from './host/plugin.js'
export type { Timing } from './protocol.js'
export type { Report } from './report/model.js'
