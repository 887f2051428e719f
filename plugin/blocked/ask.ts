// Interrupts a busy thread through V8's inspector, and has it say where it is.
import type { ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import type { Session } from 'node:inspector'
import { setTimeout } from 'node:timers/promises'
import type { Worker } from 'node:worker_threads'
import { type Answer, ASK } from './progress.js'

/** In ms. A thread that runs JS answers in a few, or on a busy machine in a few hundred. */
const LONGEST_ANSWER = 2000
/** In ms. */
const RETRY_AFTER = 100
/**
 * How often a thread is asked, or its port is tried. A loop of microtasks is often caught between two of them, where it
 * has no frame to show.
 */
const MOST_TRIES = 20

const CLOSE_PORT = "process.getBuiltinModule('inspector').close()"

type Evaluate = (expression: string) => Promise<unknown>

const inTime = <T>(promise: Promise<T>): Promise<T | undefined> =>
  Promise.race([promise, setTimeout(LONGEST_ANSWER, undefined, { ref: false })])

/** `send` takes a message of the DevTools protocol, and `onMessage` must get the replies. */
function connect(send: (text: string) => void): { evaluate: Evaluate; onMessage: (text: string) => void } {
  const replies = new Map<number, (value: unknown) => void>()
  return {
    evaluate: (expression) =>
      new Promise((resolve) => {
        const id = replies.set(replies.size + 1, resolve).size
        send(JSON.stringify({ id, method: 'Runtime.evaluate', params: { expression, returnByValue: true } }))
      }),
    onMessage(text) {
      const { id, result } = JSON.parse(text) as { id: number; result?: { result?: { value?: unknown } } }
      replies.get(id)?.(result?.result?.value)
    },
  }
}

async function askBy(evaluate: Evaluate): Promise<Answer | undefined> {
  let answer: Answer | undefined
  // As its inspector opens, a fork runs some code of Node's that belongs to no test. An answer from there has no limit.
  for (let tries = 0; tries < MOST_TRIES && !(answer?.frames.length && answer.limit); tries++) {
    const next = (await inTime(evaluate(`process[Symbol.for('${ASK}')]()`))) as Answer | undefined
    if (!next) break
    if (next.frames.length || !answer?.frames.length) answer = next
  }
  return answer
}

export function hasDebugger(): boolean {
  return process.features.inspector && process.getBuiltinModule('inspector').url() !== undefined
}

/**
 * Asks a worker thread where it is, through the `NodeWorker` domain of this process's inspector, which needs no port.
 */
export async function askThread({ threadId }: Worker): Promise<Answer | undefined> {
  if (!process.features.inspector) return undefined
  const session: Session = new (process.getBuiltinModule('inspector').Session)()
  const found = new Promise<Evaluate>((resolve) => {
    session.on('NodeWorker.attachedToWorker', ({ params: { sessionId } }) => {
      const { evaluate, onMessage } = connect((message) =>
        session.post('NodeWorker.sendMessageToWorker', { sessionId, message }),
      )
      session.on(
        'NodeWorker.receivedMessageFromWorker',
        ({ params }) => params.sessionId === sessionId && onMessage(params.message),
      )
      // The inspector's id of a worker is not its `threadId`, so each worker is asked for that.
      void evaluate("process.getBuiltinModule('worker_threads').threadId").then(
        (id) => id === threadId && resolve(evaluate),
      )
    })
  })
  session.setMaxListeners(Infinity).connect()
  session.post('NodeWorker.enable', { waitForDebuggerOnStart: false })
  try {
    const evaluate = await inTime(found)
    return evaluate && (await askBy(evaluate))
  } finally {
    session.disconnect()
  }
}

/** Calls `talk` with a connection to the inspector at `url`, and closes that again. Undefined if nothing is there. */
async function talkTo<T>(url: string, talk: (evaluate: Evaluate, closed: Promise<unknown>) => Promise<T>) {
  const { WebSocket } = await import('ws')
  const socket = new WebSocket(url, { handshakeTimeout: LONGEST_ANSWER }).on('error', () => {})
  try {
    await once(socket, 'open')
    const { evaluate, onMessage } = connect((text) => socket.send(text))
    socket.on('message', (data: Buffer) => onMessage(data.toString()))
    return await talk(evaluate, new Promise((resolve) => socket.once('close', resolve)))
  } catch {
    return undefined
  } finally {
    socket.terminate()
  }
}

/** Node prints this as a process opens its inspector. A test's own children may write it to the fork's stderr too. */
const BANNER = /Debugger listening on (ws:\/\/(?:127\.0\.0\.1|localhost|\[::1\]):\d+\/[\w-]+)/g
/** Of the inspectors that have been announced, only this many of the latest are checked. */
const MOST_BANNERS = 8

/** The inspector of one of Vitest's forks, which is reached through a port. */
export class ForkInspector {
  readonly #child: ChildProcess
  /** The URLs of the inspectors that someone else has opened, in the fork or in a child of it. */
  #announced: string[] = []
  /** Set from the signal until the port that it opens has been closed again. */
  #onOwnBanner: ((url: string) => void) | undefined

  constructor(child: ChildProcess) {
    this.#child = child
    child.stderr?.on('data', (text: Buffer) => {
      for (const [, url] of String(text).matchAll(BANNER)) {
        if (this.#onOwnBanner) this.#onOwnBanner(url!)
        else this.#announced = [...this.#announced.slice(1 - MOST_BANNERS), url!]
      }
    })
  }

  /**
   * Whether someone else has opened the fork's inspector. A debugger can be attached to a fork that is blocked, which
   * then cannot say so itself.
   */
  async wasOpenedByUser(): Promise<boolean> {
    const { pid } = this.#child
    // An inspector that takes the connection and does not answer may be this fork's.
    const isOwn = async (evaluate: Evaluate): Promise<boolean> =>
      ((await inTime(evaluate('process.pid'))) ?? pid) === pid
    return (await Promise.all(this.#announced.map((url) => talkTo(url, isOwn)))).includes(true)
  }

  /**
   * Asks the fork where it is. Node's undocumented `process._debugProcess`, which `node inspect -p` uses too (see
   * lib/internal/debugger/inspect.js), makes the fork open its inspector. Any local process can connect to that port,
   * so the fork is told to close it again at once.
   */
  async ask(errors: NodeJS.WritableStream): Promise<Answer | undefined> {
    const { stderr, pid } = this.#child
    // A fork that is in a native call opens the port only once it is free again. If an earlier `ask` is still waiting
    // for that, no second signal is sent.
    if (!stderr || this.#onOwnBanner) return undefined
    const asking = new Promise<string>((resolve) => (this.#onOwnBanner = resolve))
      .then(async (url) => {
        let answer: Answer | undefined
        // The port must not stay open because one attempt to connect has failed.
        for (let tries = 0; tries < MOST_TRIES; tries++) {
          const isClosed = await talkTo(url, async (evaluate, closed) => {
            answer = await askBy(evaluate)
            void evaluate(CLOSE_PORT)
            return inTime(closed.then(() => true))
          })
          if (isClosed) break
          await setTimeout(RETRY_AFTER, undefined, { ref: false })
        }
        return answer
      })
      .finally(() => (this.#onOwnBanner = undefined))

    // The user need not see the inspector's banner.
    stderr.unpipe(errors).resume()
    try {
      ;(process as NodeJS.Process & { _debugProcess(pid: number): void })._debugProcess(pid!)
      return await Promise.race([asking, setTimeout(3 * LONGEST_ANSWER, undefined, { ref: false })])
    } catch {
      return undefined
    } finally {
      stderr.pipe(errors, { end: false })
    }
  }
}
