// The baseline file. Users commit it, so every later release must read this version.
import { readFile } from 'node:fs/promises'
import { isRecord, MS, OBJECT, type Rule, show, STRINGS } from '../../text/check.js'
import { errorText, plain } from '../../text/format.js'
import { toJson } from '../outputs/write.js'

export interface FileEntry {
  compiles: number
  recompiles: number
  compileMs: number
  /** A round of the reference workload, on the machine that all the entry's times are for. */
  referenceMs: number
  /** The GPUs that the times were taken on, and "coverage" if that was on. */
  conditions: string[]
  /** Run time by name. */
  tests: Map<string, number>
}

/** By file id. */
export type Baseline = Map<string, FileEntry>

const VERSION = 1
const FIGURES = ['compiles', 'recompiles', 'compileMs', 'referenceMs'] as const

function readEntry(id: string, given: unknown): FileEntry {
  const where = (what: string): string => `${what} of ${show(id)}`
  function expect(name: string, value: unknown, { allows, wanted }: Rule): void {
    if (!allows(value)) throw new Error(`${where(name)} must be ${wanted}, but is ${show(value)}`)
  }
  const figure: Rule = { allows: MS.allows, wanted: 'a number, 0 or more' }
  expect('the entry', given, OBJECT)
  const entry = given as Omit<FileEntry, 'tests'> & { tests: Record<string, number> }
  for (const name of FIGURES) expect(`"${name}"`, entry[name], figure)
  expect('"conditions"', entry.conditions, STRINGS)
  expect('"tests"', entry.tests, OBJECT)
  for (const [name, ms] of Object.entries(entry.tests)) expect(`the test ${show(name)}`, ms, figure)
  return { ...entry, tests: new Map(Object.entries(entry.tests)) }
}

function parse(text: string): Baseline {
  if (/^(?:<{7}|>{7}) /m.test(text)) throw new Error('it has the marks of a merge conflict')
  const { version, files } = Object(JSON.parse(text)) as { version?: unknown; files?: unknown }
  if (typeof version === 'number' && version > VERSION) {
    throw new Error(`it has version ${version}, which needs a later release of vitest-compile-clock`)
  }
  if (version !== VERSION || !isRecord(files)) throw new Error(`it needs "version": ${VERSION} and "files"`)
  return new Map(Object.entries(files).map(([id, entry]) => [id, readEntry(id, entry)]))
}

/**
 * Undefined if there is no such file.
 * @throws Error that names the cause and the fix.
 */
export async function readBaseline(path: string): Promise<Baseline | undefined> {
  try {
    // The decoder drops a byte order mark.
    return parse(new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path)))
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined
    throw new Error(
      `Cannot read the baseline ${path}: ${plain(errorText(error))}. Mend it, or delete it and record a new one with: npx vitest run --update`,
      { cause: error },
    )
  }
}

/** An object with its keys sorted, one to a line. */
function block<T>(entries: Map<string, T>, indent: string, format: (value: T) => string): string {
  const lines = [...entries.keys()].toSorted().map((key) => `${indent}  ${toJson(key)}: ${format(entries.get(key)!)}`)
  return lines.length ? `{\n${lines.join(',\n')}\n${indent}}` : '{}'
}

export function formatBaseline(baseline: Baseline): string {
  function formatEntry({ tests, conditions, ...figures }: FileEntry): string {
    const members = new Map(FIGURES.map((name): [string, string] => [name, toJson(figures[name])]))
    members.set('conditions', toJson(conditions)).set('tests', block(tests, '      ', toJson))
    return block(members, '    ', String)
  }
  return `{\n  "version": ${VERSION},\n  "files": ${block(baseline, '  ', formatEntry)}\n}\n`
}
