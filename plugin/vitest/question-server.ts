// The server's side of the requests that a page blocks on.
import type { Vite } from 'vitest/node'

type Query = Partial<Record<string, string>>

/** Answers requests for `path` as JSON, ahead of Vite's own handlers. */
export function answerQuestions(server: Vite.ViteDevServer, path: string, answer: (query: Query) => unknown): void {
  const handle: Vite.Connect.SimpleHandleFunction = ({ url = '' }, response) => {
    const query = Object.fromEntries(new URLSearchParams(url.replace(/^.*?\?/, '')))
    response.setHeader('Cache-Control', 'no-store')
    void Promise.resolve(answer(query)).then((result) => response.end(JSON.stringify(result)))
  }
  server.middlewares.stack.unshift({ route: path, handle })
}
