// Lets a page block its thread without using a core, by answering its request late.
import { setTimeout } from 'node:timers'
import type { Vite } from 'vitest/node'
import { SLEEP_PATH } from '../protocol.js'

export function serveSleeps({ middlewares }: Vite.ViteDevServer): void {
  const handle: Vite.Connect.SimpleHandleFunction = ({ url = '' }, response) => {
    const ms = Number(new URLSearchParams(url.replace(/^.*?\?/, '')).get('ms'))
    response.setHeader('Cache-Control', 'no-store')
    setTimeout(() => response.end('null'), ms).unref()
  }
  middlewares.stack.unshift({ route: SLEEP_PATH, handle })
}
