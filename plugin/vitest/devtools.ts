// Chromium's DevTools protocol, for the page of one of Vitest's sessions.
import type { TestProject } from 'vitest/node'

export type Send = <T>(method: string, parameters?: object) => Promise<T>

interface Provider {
  getCDPSession?(session: string): Promise<{ send: Send }>
}

const connections = new Map<string, Promise<Send | undefined>>()

/** Undefined in other browsers, and with a provider that does not offer it. */
export function devToolsOf({ browser }: TestProject, session: string): Promise<Send | undefined> {
  async function connect(): Promise<Send | undefined> {
    const connection = await (browser?.provider as Provider | undefined)?.getCDPSession?.(session)
    await connection?.send('Performance.enable')
    return connection?.send
  }
  if (!connections.has(session)) {
    connections.set(
      session,
      connect().catch(() => undefined),
    )
  }
  return connections.get(session)!
}

/** The times are in ms. Undefined once the page is gone. */
export async function readMetrics(
  send: Send,
): Promise<Record<'Timestamp' | 'TaskDuration' | 'ThreadTime' | 'ProcessTime', number> | undefined> {
  try {
    const { metrics } = await send<{ metrics: { name: string; value: number }[] }>('Performance.getMetrics')
    const ms = (wanted: string): number => 1000 * (metrics.find(({ name }) => name === wanted)?.value ?? 0)
    return {
      Timestamp: ms('Timestamp'),
      TaskDuration: ms('TaskDuration'),
      ThreadTime: ms('ThreadTime'),
      ProcessTime: ms('ProcessTime'),
    }
  } catch {
    return undefined
  }
}
