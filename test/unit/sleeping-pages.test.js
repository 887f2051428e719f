import { EventEmitter, once } from 'node:events'
import { createServer } from 'node:http'
import { expect, onTestFinished, test, vi } from 'vitest'
import { GPU_CHANNEL } from '../../plugin/protocol.ts'
import { relayGpuCompiles } from '../../plugin/vitest/gpu-server.ts'
import { serveSleeps } from '../../plugin/vitest/sleep-server.ts'

const AN_HOUR = 3_600_000

async function startServer() {
  const vite = { ws: new EventEmitter(), middlewares: { stack: [] } }
  relayGpuCompiles(vite, serveSleeps(vite))
  const http = createServer((request, response) =>
    vite.middlewares.stack.find(({ route }) => request.url.startsWith(route)).handle(request, response),
  )
  await once(http.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => http.close().closeAllConnections())

  function openPage(session) {
    const client = { socket: new EventEmitter(), send: vi.fn() }
    const tell = (compile) => vite.ws.emit(GPU_CHANNEL, { project: '', session, compile }, client)
    tell()
    return { tell, hears: client.send }
  }
  const url = `http://127.0.0.1:${http.address().port}/__compile_clock__/sleep`
  return { http, openPage, sleep: async (ms) => (await fetch(`${url}?ms=${ms}`)).json() }
}

test("a sleeping page is woken when another page's long compile ends", { timeout: 10_000 }, async () => {
  const { http, openPage, sleep } = await startServer()
  const [compiler, sleeper] = [openPage('a'), openPage('b')]
  compiler.tell({ id: 1, kind: 'webgpu', start: 0 })
  await vi.waitFor(() => expect(sleeper.hears).toHaveBeenLastCalledWith(GPU_CHANNEL, { stalled: true }), 5000)

  const longSleep = sleep(AN_HOUR)
  await once(http, 'request')
  expect(await Promise.race([longSleep.then(() => 'long'), sleep(50).then(() => 'short')])).toBe('short')
  compiler.tell({ id: 1, kind: 'webgpu', start: 0, end: 100 })
  expect(await longSleep).toBe(true)
})
