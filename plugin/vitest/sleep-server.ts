// Lets a page block its thread without using a core, by answering its request late.
import { setTimeout } from 'node:timers'
import type { Vite } from 'vitest/node'
import { SLEEP_PATH } from '../protocol.js'

/** The function returned wakes every page that is asleep. */
export function serveSleeps({ middlewares }: Vite.ViteDevServer): () => void {
  const sleepers = new Set<() => void>()
  const handle: Vite.Connect.SimpleHandleFunction = ({ url = '' }, response) => {
    const ms = Number(new URLSearchParams(url.replace(/^.*?\?/, '')).get('ms'))
    function wake(): void {
      if (sleepers.delete(wake)) response.end('true')
    }
    response.setHeader('Cache-Control', 'no-store')
    sleepers.add(wake)
    setTimeout(wake, ms).unref()
  }
  middlewares.stack.unshift({ route: SLEEP_PATH, handle })
  return () => sleepers.forEach((wake) => wake())
}
