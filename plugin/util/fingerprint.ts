type Bytes = ArrayBufferLike | ArrayBufferView

export function isBytes(value: unknown): value is Bytes {
  // The tag is checked because `instanceof` fails for a buffer from another realm.
  return ArrayBuffer.isView(value) || Object.prototype.toString.call(value).endsWith('ArrayBuffer]')
}

/** A view of `bytes`. A detached buffer gives an empty view. */
export function viewOf(bytes: Bytes): DataView {
  try {
    return ArrayBuffer.isView(bytes)
      ? new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength)
      : new DataView(bytes)
  } catch {
    return new DataView(new ArrayBuffer(0))
  }
}

function avalanche(value: number): string {
  const mixed = Math.imul(value ^ (value >>> 16), 0x85ebca6b)
  return ((mixed ^ (mixed >>> 13)) >>> 0).toString(16).padStart(8, '0')
}

/** A 64-bit hash in hex. It tells sources apart so that none has to be kept; it is not cryptographic. */
export function fingerprint(source: string | Bytes): string {
  let low = 0x243f6a88
  let high = 0x13198a2e
  function mix(word: number): void {
    low = Math.imul(low ^ word, 0x9e3779b1)
    low ^= low >>> 15
    high = Math.imul((high + word) | 0, 0x5bd1e995)
    high ^= high >>> 13
  }

  if (typeof source === 'string') {
    for (let i = 0; i < source.length; i++) mix(source.charCodeAt(i))
    mix(source.length)
  } else {
    const bytes = viewOf(source)
    const size = bytes.byteLength
    let i = 0
    for (; i + 4 <= size; i += 4) mix(bytes.getInt32(i, true))
    for (; i < size; i++) mix(bytes.getUint8(i))
    mix(size)
  }
  return avalanche(low) + avalanche(high)
}
