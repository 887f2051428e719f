import type { Clock } from '../../clock/clock.js'
import type { LiveSpan } from '../../clock/span.js'
import { fingerprint } from '../../util/fingerprint.js'
import { unspied } from '../../util/originals.js'
import { whenDone } from '../../util/outcome.js'
import type { Method } from '../../util/patch.js'
import { noteSighting } from '../sightings.js'

/**
 * The methods that the plugin itself calls to read a response, by class. They are captured so that no spy hears those
 * calls.
 */
export const STREAMING_CALLS = {
  Response: ['clone'],
  Headers: ['get'],
  ReadableStream: ['getReader'],
  ReadableStreamDefaultReader: ['read', 'cancel'],
}

/** Reads a copy of the body to its end, unless the compile fails first. */
async function download(response: Response, span: LiveSpan): Promise<Uint8Array | undefined> {
  const reader = unspied(unspied(unspied(response).clone().body!).getReader())
  const chunks: Uint8Array[] = []
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    if (!span.open) {
      reader.cancel().catch(() => {})
      return undefined
    }
    chunks.push(chunk.value)
  }
  const bytes = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0))
  let offset = 0
  for (const chunk of chunks) {
    bytes.set(chunk, offset)
    offset += chunk.length
  }
  return bytes
}

/** Streaming overlaps the download with the compile, so the span earns only once the body has arrived. */
export function timeStreaming(clock: Clock, label: string, source: unknown, compile: Method<void>): Promise<unknown> {
  noteSighting('wasm')
  // A response that never comes, or is refused, is no compile.
  const span = clock.open({ kind: 'wasm', label, counting: 'never', callSite: clock.sites.here() }, 'queued')
  let arrived: Promise<void> | undefined

  async function watch(response: Response): Promise<void> {
    if (!response.ok || unspied(response.headers).get('content-type')?.trim().toLowerCase() !== 'application/wasm') {
      return
    }
    const body = download(response, span)
    if (!response.bodyUsed) span.counting = 'leaf'
    const bytes = await body
    if (!bytes) return
    clock.shift(span, 'blocking')
    clock.identify(span, fingerprint(bytes))
    clock.shift(span, 'background')
  }

  const watched = Promise.resolve(source).then((response) => {
    arrived = watch(response as Response).catch(() => {}) // the platform reports a bad response itself
    return response
  })
  return whenDone(
    async () => {
      const module = await compile(watched)
      await arrived
      return module
    },
    (error) => clock.close(span, error),
  )
}
