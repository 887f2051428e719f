import { realpathSync } from 'node:fs'
import { lstat, writeFile } from 'node:fs/promises'
import { PREFIX, show } from '../../util/check.js'

// JSON.stringify leaves these raw, and a terminal acts on them.
const RAW_CONTROLS = /[\u007f-\u009f\u2028\u2029]/g

/** Where `path` leads, if that exists. */
export function followLinks(path: string): string {
  try {
    return realpathSync(path)
  } catch {
    return path
  }
}

/** A reader finds the old file or the whole new one, never a part. A link, a pipe or a device stays what it is. */
export async function writeText(path: string, text: string): Promise<void> {
  // /dev/stdout may lead to a log file that the shell holds open.
  const target = path.startsWith('/dev/') ? path : followLinks(path)
  const existing = await lstat(target).catch(() => undefined)
  if (existing && !existing.isFile()) return writeFile(target, text)

  // It listens for signals from its import on, so a run that writes nothing does not load it.
  const atomically = await import('atomically')
  await atomically.writeFile(target, text)
}

export function toJson(value: unknown): string {
  return JSON.stringify(value).replace(RAW_CONTROLS, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

/** @throws TypeError if two reports would be written to one file. */
export function checkPathsDiffer(outputFile: object, locate: (path: string) => string, baseline?: string): void {
  const users = new Map(baseline ? [[locate(baseline), 'baseline.file']] : [])
  for (const [format, path] of Object.entries(outputFile) as [string, string | undefined][]) {
    if (path === undefined) continue
    const other = users.get(locate(path))
    if (other) {
      throw new TypeError(
        `${PREFIX} ${other} and outputFile.${format} are both ${show(path)}. Give each a path of its own.`,
      )
    }
    users.set(locate(path), `outputFile.${format}`)
  }
}
