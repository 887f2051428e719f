// Vitest's process answers only a page that has connected, under its own Host, and only calls that are well formed.
import { EventEmitter, once } from 'node:events'
import { createServer, get } from 'node:http'
import { expect, onTestFinished, test, vi } from 'vitest'
import { PageServer } from '../../plugin/vitest/browser/channel-server.ts'
import { CHANNEL_EVENT, CHANNEL_PATH } from '../../plugin/vitest/browser/channel.ts'
import { serveInspector } from '../../plugin/vitest/browser/inspector-server.ts'

const CALL = { session: 'known', name: 'gpuCompiles', data: { since: 0 } }

async function startServer(allowExec = true) {
  const vite = { ws: new EventEmitter(), middlewares: { stack: [] } }
  const server = new PageServer(vite)
  const handler = vi.fn(() => [])
  server.handle('gpuCompiles', handler)
  serveInspector(server)
  const config = { api: { allowExec }, browser: {} }
  const provider = { getCDPSession: async () => ({ send: async () => 'sent' }) }
  const browser = { provider, registerCommand: (_, connect) => connect({ project, sessionId: 'known' }, 'page.test') }
  const project = { config, vitest: { config }, browser }
  server.admit(project)
  const http = createServer(vite.middlewares.stack[0].handle)
  await once(http.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => http.close().closeAllConnections())

  async function request(call, host = 'page.test') {
    const path = `${CHANNEL_PATH}?call=${encodeURIComponent(JSON.stringify(call))}`
    const [response] = await once(
      get({ host: '127.0.0.1', port: http.address().port, path, headers: { host } }),
      'response',
    )
    return [response.statusCode, (await response.toArray()).join('')]
  }
  const client = { socket: new EventEmitter(), send() {} }
  return { handler, request, send: (call, from = client) => vite.ws.emit(CHANNEL_EVENT, call, from) }
}

test('a call is answered on either way', async () => {
  const { handler, request, send } = await startServer()
  send(CALL)
  expect([await request(CALL), handler.mock.calls.length]).toEqual([[200, '{"result":[]}'], 2])
})

test.for([
  ['no data', undefined],
  ['an unknown session', { ...CALL, session: 'other' }],
  ['an unknown name', { ...CALL, name: 'constructor' }],
  ['data of another shape', { ...CALL, data: { since: 'now' } }],
])('one with %s is not', async ([, call]) => {
  const { handler, request, send } = await startServer()
  send(call)
  expect([await request(call), handler.mock.calls]).toEqual([[403, ''], []])
})

test("nor is one for another Host, or from a socket that is not the page's", async () => {
  const { handler, request, send } = await startServer()
  send(CALL)
  send(CALL, { socket: new EventEmitter() })
  expect([await request(CALL, 'foreign.test'), handler.mock.calls.length]).toEqual([[403, ''], 1])
})

test.for([
  [true, '{"result":"sent"}'],
  [false, '{}'],
])('the inspector follows allowExec: %s', async ([allowExec, answer]) => {
  const { request } = await startServer(allowExec)
  expect(await request({ ...CALL, name: 'inspect', data: { method: 'Profiler.start' } })).toEqual([200, answer])
})
