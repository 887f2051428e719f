// Lets a page block its thread without using a core, by answering its request late.
import { setTimeout } from 'node:timers'
import type { Vite } from 'vitest/node'
import { SLEEP_PATH } from '../protocol.js'
import { answerQuestions } from './question-server.js'

/** The function returned wakes every page that is asleep. */
export function serveSleeps(server: Vite.ViteDevServer): () => void {
  const sleepers = new Set<() => void>()
  function sleep(ms: number): Promise<true> {
    return new Promise((resolve) => {
      function wake(): void {
        sleepers.delete(wake)
        resolve(true)
      }
      sleepers.add(wake)
      setTimeout(wake, ms).unref()
    })
  }
  answerQuestions(server, SLEEP_PATH, ({ ms }) => sleep(Number(ms)))
  return () => sleepers.forEach((wake) => wake())
}
