import { realpathSync } from 'node:fs'
import { lstat, writeFile } from 'node:fs/promises'
import { PREFIX, show } from '../../util/check.js'

// Control characters and line separators that `JSON.stringify` does not escape, and that a terminal acts on.
const RAW_CONTROLS = /[\u007f-\u009f\u2028\u2029]/g

/** The real path behind `path`, or `path` itself if nothing is there. */
export function followLinks(path: string): string {
  try {
    return realpathSync(path)
  } catch {
    return path
  }
}

/**
 * Writes a file atomically, so that a reader finds the old text or the whole new one. A link, a pipe or a device is
 * written through, and not replaced.
 */
export async function writeText(path: string, text: string): Promise<void> {
  // /dev/stdout may lead to a log file that the shell holds open.
  const target = path.startsWith('/dev/') ? path : followLinks(path)
  const existing = await lstat(target).catch(() => undefined)
  if (existing && !existing.isFile()) return writeFile(target, text)

  // The `atomically` package listens for signals once it is imported, so it is loaded only when there is something to
  // write.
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
