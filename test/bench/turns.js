// Lets two runs of Vitest take short turns, so that a change in the machine's speed meets both alike.
import { once } from 'node:events'
import { createServer } from 'node:http'

/**
 * `start(url)` begins a run, which ends its turn by fetching `url` and goes on when that is answered. Resolves to
 * each run's result, and the ms for which it had the turn.
 */
export async function inTurns(starts) {
  let endTurn
  const server = createServer((_, response) => endTurn(response)).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const url = `http://127.0.0.1:${server.address().port}/`
  const runs = starts.map((start) => ({ start, ms: 0 }))

  async function giveTurn(run) {
    const ended = new Promise((resolve) => (endTurn = resolve))
    const begun = performance.now()
    run.waiting?.writeHead(204, { 'Access-Control-Allow-Origin': '*' }).end()
    run.done ??= run.start(url).then((result) => void (run.result = result))
    run.waiting = await Promise.race([ended, run.done])
    run.ms += performance.now() - begun
  }

  try {
    while (runs.some(({ result }) => !result)) {
      for (const run of runs) if (!run.result) await giveTurn(run)
    }
    return runs
  } finally {
    server.close().closeAllConnections()
  }
}
