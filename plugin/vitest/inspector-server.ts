// Lets a page use V8's profiler, and look into a closure, which only the DevTools protocol can do.
import type { TestProject, Vite } from 'vitest/node'
import { INSPECTED, INSPECTOR_CHANNEL, type InspectorRequest } from '../protocol.js'
import { devToolsOf, projectOfSession } from './devtools.js'

const ALLOWED = /^(?:Profiler\.(?:enable|start|stop)|Runtime\.(?:evaluate|getProperties))$/
const served = new WeakSet<object>()

/** Call it once the project's browser server exists. */
export function serveInspector(project: TestProject): void {
  const { ws } = project.browser!.vite
  if (served.has(ws)) return
  served.add(ws)
  async function answer({ session, method, parameters }: InspectorRequest): Promise<unknown> {
    const send = ALLOWED.test(method) ? await devToolsOf(projectOfSession(project, session), session) : undefined
    // No page gets to choose what is evaluated.
    return send?.(method, method === 'Runtime.evaluate' ? { expression: INSPECTED } : parameters)
  }
  ws.on(INSPECTOR_CHANNEL, (request: InspectorRequest, client: Vite.WebSocketClient) => {
    void answer(request)
      .catch(() => undefined)
      .then((result) => client.send(INSPECTOR_CHANNEL, { id: request.id, result }))
  })
}
