import { randomUUID } from 'node:crypto'
import { mkdir, rename, rm, writeFile } from 'node:fs/promises'
import { dirname } from 'node:path'

// JSON.stringify leaves these raw, and a terminal acts on them.
const RAW_CONTROLS = /[\u007f-\u009f\u2028\u2029]/g

/** A reader finds the old file or the whole new one, never a part. */
export async function writeJson(path: string, value: unknown): Promise<void> {
  const text = JSON.stringify(value).replace(
    RAW_CONTROLS,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
  const draft = `${path}.${randomUUID()}.tmp`
  await mkdir(dirname(path), { recursive: true })
  try {
    await writeFile(draft, `${text}\n`)
    await rename(draft, path)
  } finally {
    await rm(draft, { force: true })
  }
}
