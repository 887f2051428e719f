import { Clock } from './clock/clock.js'
import { hookSource } from './sources/table.js'
import { becomeProvider } from './toolkit/provider/provide.js'
import { shared } from './toolkit/shared.js'

// The exports only call the realm's provider, which keeps the time. With no plugin and no other copy of the package,
// this copy becomes the provider.
if (!shared.provider) becomeProvider(new Clock(), hookSource)

export type { CompileDetails, Recording, Span } from './toolkit/shared.js'
export { compile, instrument, type OpenSpan, startCompile } from './toolkit/declare.js'
export type { Handle } from './toolkit/handle.js'
export { type CompileListener, onCompile, recordCompiles } from './toolkit/listen.js'
export { Stopwatch } from './toolkit/stopwatch.js'
export { type ChromeTrace, toChromeTrace } from './toolkit/trace.js'
export type { Site, Timing } from './protocol.js'
export { installSources, type SourceOptions } from './sources/install.js'
export type { Reduction } from './toolkit/timers/timer.js'
export type { TimedOptions } from './toolkit/timers/timed.js'
export { getGlobalTimer, resetGlobalTimer, setGlobalTimer, timed, timedScope } from './toolkit/timers/timed.js'
export { Timer } from './toolkit/timers/timer.js'
