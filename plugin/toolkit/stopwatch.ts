import type { Split } from '../protocol.js'
import { PREFIX } from '../util/check.js'
import { shared } from './shared.js'

type State = 'stopped' | 'running' | 'paused'

const MEND: Record<State, string> = {
  stopped: 'Call start() first.',
  running: 'Call stop() or pause() first.',
  paused: 'Call resume() or stop() first.',
}

/** Measures wall time and splits it into compile and run. Time paused by hand is in none of the three. */
export class Stopwatch {
  #state: State = 'stopped'
  #readRunning: (() => Split) | undefined
  #wall = 0
  #compile = 0

  get wall(): number {
    return this.#read().wall
  }

  get compile(): number {
    return this.#read().compile
  }

  get run(): number {
    return this.#read().run
  }

  /**
   * Starts, adding to the time so far.
   * @throws Error if it is already started.
   */
  start(): this {
    return this.#move('start', ['stopped'], 'running')
  }

  /** @throws Error if it was not started. */
  stop(): this {
    return this.#move('stop', ['running', 'paused'], 'stopped')
  }

  /** @throws Error if it is not running. */
  pause(): this {
    return this.#move('pause', ['running'], 'paused')
  }

  /** @throws Error if it is not paused. */
  resume(): this {
    return this.#move('resume', ['paused'], 'running')
  }

  /** Stops the stopwatch and sets its times to zero. */
  reset(): this {
    this.#state = 'stopped'
    this.#readRunning = undefined
    this.#wall = this.#compile = 0
    return this
  }

  #read(): Split {
    const running = this.#readRunning?.()
    const wall = this.#wall + (running?.wall ?? 0)
    const compile = this.#compile + (running?.compile ?? 0)
    return { wall, compile, run: Math.max(0, wall - compile) }
  }

  #move(call: string, from: State[], to: State): this {
    if (!from.includes(this.#state)) {
      throw new Error(`${PREFIX} Cannot ${call}() a Stopwatch that is ${this.#state}. ${MEND[this.#state]}`)
    }
    const { wall, compile } = this.#read()
    this.#wall = wall
    this.#compile = compile
    this.#readRunning = to === 'running' ? shared.provider!.startStretch() : undefined
    this.#state = to
    return this
  }
}
