export { compile, type CompileDetails, instrument, type OpenSpan, startCompile } from './clock/declare.js'
export type { Handle } from './clock/handle.js'
export { type CompileListener, onCompile, recordCompiles, type Recording, type Span } from './clock/listen.js'
export { Stopwatch } from './clock/stopwatch.js'
export { type ChromeTrace, toChromeTrace } from './clock/trace.js'
export type { Site, Timing } from './protocol.js'
export { installSources, type SourceOptions } from './sources/install.js'
export type { Reduction } from './timers/reductions.js'
export {
  getGlobalTimer,
  resetGlobalTimer,
  setGlobalTimer,
  timed,
  type TimedOptions,
  timedScope,
} from './timers/timed.js'
export { Timer } from './timers/timer.js'
