// Interrupts a busy thread through V8's inspector, and has it say where it is.
import type { ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import type { Session } from 'node:inspector'
import { setTimeout } from 'node:timers/promises'
import type { Worker } from 'node:worker_threads'
import { type Answer, ASK } from './progress.js'

/** In ms. A thread that runs JS answers in a few, or on a busy machine in a few hundred. */
const LONGEST_ANSWER = 2000
/** A loop of microtasks is often caught between two of them, with no frame. */
const MOST_TRIES = 20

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
  for (let tries = 0; tries < MOST_TRIES && !answer?.frames.length; tries++) {
    const next = (await inTime(evaluate(`process[Symbol.for('${ASK}')]()`))) as Answer | undefined
    if (!next) break
    answer = next
  }
  return answer
}

export function hasDebugger(): boolean {
  return process.features.inspector && process.getBuiltinModule('inspector').url() !== undefined
}

/** It needs no port. */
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
      // The inspector numbers the threads in a way of its own.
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

const asked = new WeakSet<ChildProcess>()

/** Its inspector may be open because of `askFork`. One that does not answer opens it only once it is free again. */
export const isBeingAsked = (child: ChildProcess): boolean => asked.has(child)

/** Any local process can connect to the port that this opens, so it is closed again at once. */
export async function askFork(child: ChildProcess, errors: NodeJS.WritableStream): Promise<Answer | undefined> {
  const { stderr } = child
  if (!stderr || asked.has(child)) return undefined
  asked.add(child)
  // The user need not see the inspector's banner.
  stderr.unpipe(errors).resume()
  const { WebSocket } = await import('ws')

  async function askAndClose(): Promise<Answer | undefined> {
    let url: string | undefined
    while (!url) url = /ws:\/\/\S+/.exec(String(await once(stderr!, 'data')))?.[0]
    const socket = new WebSocket(url).on('error', () => {})
    await once(socket, 'open')
    const { evaluate, onMessage } = connect((text) => socket.send(text))
    socket.on('message', (data: Buffer) => onMessage(data.toString()))
    const answer = await askBy(evaluate)
    void evaluate("process.getBuiltinModule('inspector').close()")
    await inTime(once(socket, 'close'))
    socket.terminate()
    asked.delete(child)
    return answer
  }

  try {
    const asking = askAndClose().catch(() => undefined)
    ;(process as NodeJS.Process & { _debugProcess(pid: number): void })._debugProcess(child.pid!)
    return await Promise.race([asking, setTimeout(3 * LONGEST_ANSWER, undefined, { ref: false })])
  } catch {
    return undefined
  } finally {
    stderr.pipe(errors, { end: false })
  }
}
