// Follows the sockets that tests open in Node. A connection is pending while no data has arrived since the test opened
// it or last wrote to it.
//
// The hooks rely on private members of a socket: `_handle` is its native handle, and every write goes through
// `_writeGeneric` (see `lib/net.js` in Node). `_httpMessage` is the HTTP request that is using the socket (see
// `lib/_http_client.js`).
import type { ClientRequest } from 'node:http'
import type { Socket } from 'node:net'
import type { Owner } from '../../clock/owner.js'
import { plainMember } from '../../util/originals.js'
import { Patches } from '../../util/patch.js'
import { builtin, now } from '../../util/realm.js'
import type { Activity, Started } from './activity.js'

interface Handle {
  hasRef?(): boolean
  /** On a TLS socket's handle, the handle of the connection underneath. See `lib/_tls_wrap.js` in Node 20. */
  _parent?: Handle
}

type Connection = Socket & { _handle?: Handle | null; _httpMessage?: ClientRequest | null }

interface Use {
  /** Whether this is a Unix socket or a named pipe. Its path may be a secret, so messages leave it out. */
  isLocal: boolean
  owner: Owner | undefined
  bytesReadBefore: number
  /** When the socket was opened, or last written to after an answer. */
  since: number
}

function lookAt(
  socket: Connection,
  { isLocal, bytesReadBefore, since }: Use,
): (Started & { since: number }) | undefined {
  const { _handle: handle, _httpMessage: request, remoteAddress, remotePort } = socket
  // An HTTP agent keeps idle connections open but unreferenced, and no test is waiting for those.
  if (socket.destroyed || (handle?._parent ?? handle)?.hasRef?.() === false) return undefined
  if (request && remotePort && !socket.connecting) {
    return { is: 'request', method: request.method, url: `${request.protocol}//${request.host}:${remotePort}`, since }
  }
  if (socket.bytesRead > bytesReadBefore && !request) return undefined
  const address = remoteAddress ? `${remoteAddress}:${remotePort}` : 'a server that has not answered'
  return { is: 'connection', to: isLocal ? 'a local socket' : address, since }
}

export function watchSockets(activity: Activity, patches: Patches): void {
  const { prototype } = builtin!('net').Socket
  const uses = new WeakMap<Socket, Use>()
  patches.method('sockets', prototype, 'connect', function (proceed, args) {
    // `net.connect` passes its arguments on as one array.
    const [target] = (Array.isArray(args[0]) ? args[0] : args) as unknown[]
    const isLocal = typeof target === 'string' ? !Number(target) : Boolean(plainMember(target, 'path'))
    const use = { isLocal, owner: activity.findOwner(), bytesReadBefore: 0, since: now() }
    uses.set(this, use)
    activity.noteStartedObject(this, (socket) => lookAt(socket, use))
    return proceed()
  })
  patches.method('sockets', prototype, '_writeGeneric', function (proceed) {
    const use = uses.get(this)
    if (use) {
      const owner = activity.findOwner()
      if (owner !== use.owner || this.bytesRead > use.bytesReadBefore) use.since = now()
      if (owner === use.owner && this.bytesRead > use.bytesReadBefore) activity.noteTurn(owner, use.since)
      // No call site is taken here: a stack for each query would be slow, and the message has the line of the `await`
      // anyway.
      if (owner !== use.owner) activity.noteStartedObject(this, (socket) => lookAt(socket, use), null)
      Object.assign(use, { owner, bytesReadBefore: this.bytesRead })
    }
    return proceed()
  })
}
