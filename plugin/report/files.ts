// Writes the reports that `outputFile` asks for.
import { readFileSync } from 'node:fs'
import { basename, join, resolve } from 'node:path'
import type { Vitest } from 'vitest/node'
import type { Settings } from '../options.js'
import { errorText } from '../util/format.js'
import type { Report } from './model.js'
import { pageDataOf } from './outputs/html/data.js'
import { formatHtml } from './outputs/html/page.js'
import { formatMarkdown } from './outputs/markdown.js'
import { buildTrace } from './outputs/trace.js'
import { toJson, writeText } from './outputs/write.js'
import type { Outline } from './sections.js'

function packageNameIn(folder: string): string | undefined {
  try {
    return (JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')) as { name?: string }).name
  } catch {
    return undefined
  }
}

function titleOf({ config }: Vitest, { files }: Report): string {
  const name = packageNameIn(config.root) || basename(config.root)
  const projects = new Set(files.map(({ project }) => project).filter(Boolean))
  return projects.size === 1 ? `${name}: ${[...projects].join()}` : name
}

/** Writes each report file, and returns a message for each one that could not be written. */
export async function writeReports(
  vitest: Vitest,
  { outputFile, top }: Settings,
  report: Report,
  outline: Outline,
): Promise<string[]> {
  const formats: Record<keyof typeof outputFile, () => string> = {
    json: () => `${toJson(report)}\n`,
    trace: () => `${toJson(buildTrace(report))}\n`,
    markdown: () => formatMarkdown(outline, top),
    html: () =>
      formatHtml(
        pageDataOf(report, outline, titleOf(vitest, report)),
        readFileSync(new URL('report-page.js', import.meta.url), 'utf8'),
      ),
  }
  const problems: string[] = []
  for (const [option, file] of Object.entries(outputFile)) {
    if (file === undefined) continue
    const path = resolve(vitest.config.root, file)
    await writeText(path, formats[option as keyof typeof formats]()).catch((error: unknown) =>
      problems.push(
        `Cannot write ${path}: ${errorText(error)}. Set outputFile.${option} to a file that can be written.`,
      ),
    )
  }
  return problems
}
