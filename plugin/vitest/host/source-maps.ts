// Maps a place in a module as a worker ran it to its source, with the map that Vite has kept of its transform.
import { SourceMap, type SourceMapPayload, type SourceOrigin } from 'node:module'
import { dirname, resolve } from 'node:path'
import type { Vitest } from 'vitest/node'
import type { Site } from '../../protocol.js'
import { relativeSite } from '../../util/format.js'
import { projectOf } from './ended-file.js'

/** `fileId` is Vitest's id of the test file that was running. The result is relative to its project's root. */
export function mapToSource(vitest: Vitest, fileId: string, position: Site): Site {
  const project = projectOf(vitest, fileId)
  const map = Object.values(project.vite.environments)
    .map(({ moduleGraph }) => moduleGraph.getModuleById(position.file)?.transformResult?.map)
    .find((each) => each && 'sources' in each)
  const origin: Partial<SourceOrigin> = map
    ? new SourceMap(map as SourceMapPayload).findOrigin(position.line, position.column)
    : {}
  const { fileName, lineNumber: line, columnNumber: column = 1 } = origin
  const site = fileName && line ? { file: resolve(dirname(position.file), fileName), line, column } : position
  // A module's query may hold a secret.
  return relativeSite(project.config.root, { ...site, file: site.file.replace(/\?.*/s, '') })
}
