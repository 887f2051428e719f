// The baseline file. Users commit it, so every later release must read this version.
import { mkdir, readdir, readFile, rm } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { followLinks, toJson, writeText } from '../report/outputs/write.js'
import { isRecord, OBJECT, type Rule, show, STRINGS } from '../util/check.js'
import { errorText, plain } from '../util/format.js'

export interface FileEntry {
  compiles: number
  recompiles: number
  compileMs: number
  /** The ms that one round of the reference work took, on the machine that all the entry's times are for. */
  referenceMs: number
  /** The GPUs that the times were taken on, and "coverage" if that was on. */
  conditions: string[]
  /** Each test's run time in ms, by its name. */
  tests: Map<string, number>
  /**
   * The run time of the whole file, with its hooks. Baselines from earlier releases lack this member and those below
   * it.
   */
  runMs?: number
  /** The part of `compileMs` that V8's trace showed in Workers or a page. Absent if there was none, or it was not seen. */
  tracedMs?: number
  gpuWaits?: Map<string, number>
  /** The compiles of each label, and of each test that has any. */
  labels?: Map<string, number>
  compilesByTest?: Map<string, number>
  /** The compiles of each label's sites, which are numbered from the top of their source file. */
  sites?: Map<string, number>
}

/** By file id. */
export type Baseline = Map<string, FileEntry>

const VERSION = 1
const FIGURES = ['compiles', 'recompiles', 'compileMs', 'referenceMs', 'runMs', 'tracedMs'] as const
/** The words that introduce a key of each table in an error message. */
const TABLES = {
  tests: 'the test',
  gpuWaits: 'the GPU wait of',
  labels: 'the label',
  sites: 'the site',
  compilesByTest: 'the compiles of',
}
const TABLE_NAMES = Object.keys(TABLES) as (keyof typeof TABLES)[]
const OPTIONAL = new Set(['runMs', 'tracedMs', 'gpuWaits', 'labels', 'sites', 'compilesByTest'])
const FIGURE: Rule = {
  allows: (value) => Number.isFinite(value) && (value as number) >= 0,
  wanted: 'a finite number, 0 or more',
}

function readEntry(id: string, given: unknown): FileEntry {
  function expect(name: string, value: unknown, { allows, wanted }: Rule): void {
    if (!allows(value)) throw new Error(`${name} of ${show(id)} must be ${wanted}, but is ${show(value)}`)
  }
  expect('the entry', given, OBJECT)
  const entry = { ...(given as Record<string, unknown>) }
  const isExpected = (name: string): boolean => name in entry || !OPTIONAL.has(name)
  for (const name of FIGURES.filter(isExpected)) expect(`"${name}"`, entry[name], FIGURE)
  expect('"conditions"', entry.conditions, STRINGS)
  for (const name of TABLE_NAMES.filter(isExpected)) {
    expect(`"${name}"`, entry[name], OBJECT)
    const rows = Object.entries(entry[name] as object)
    for (const [key, figure] of rows) expect(`${TABLES[name]} ${show(key)}`, figure, FIGURE)
    entry[name] = new Map(rows)
  }
  // Where nothing compiled, the empty tables are left out of the file.
  if (!entry.compiles) return { labels: new Map(), compilesByTest: new Map(), ...entry } as FileEntry
  return entry as unknown as FileEntry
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
 * Reads the baseline at `path`. Returns undefined if there is no such file.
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

/** Formats a Map as a JSON object with sorted keys, one to a line. */
function block<T>(entries: Map<string, T>, indent: string, format: (value: T) => string): string {
  const lines = [...entries.keys()].toSorted().map((key) => `${indent}  ${toJson(key)}: ${format(entries.get(key)!)}`)
  return lines.length ? `{\n${lines.join(',\n')}\n${indent}}` : '{}'
}

export function formatEntry(entry: FileEntry): string {
  const members = new Map([['conditions', toJson(entry.conditions)]])
  for (const name of FIGURES) if (entry[name] !== undefined) members.set(name, toJson(entry[name]))
  for (const name of TABLE_NAMES) {
    const table = entry[name]
    const isWanted = table?.size || name === 'tests' || (name !== 'gpuWaits' && entry.compiles)
    if (table && isWanted) members.set(name, block(table, '      ', toJson))
  }
  return block(members, '    ', String)
}

export function formatBaseline(baseline: Baseline): string {
  return `{\n  "version": ${VERSION},\n  "files": ${block(baseline, '  ', formatEntry)}\n}\n`
}

/** In ms. The lock of an update that was killed goes stale after 10 s, so the next one waits for longer than that. */
const WAIT_FOR_LOCK = { retries: 300, factor: 1, minTimeout: 100 }
/**
 * Matches what follows the baseline's name in the name of a temporary file that an interrupted write has left behind.
 */
const DRAFT = /^\.(?:tmp-\d{10}[\da-f]{6}|[\da-f-]{36}\.tmp)$/

async function removeDrafts(path: string): Promise<void> {
  const name = basename(path)
  for (const other of await readdir(dirname(path))) {
    if (other.startsWith(name) && DRAFT.test(other.slice(name.length))) await rm(join(dirname(path), other))
  }
}

/**
 * Reads the file and writes what `change` makes of it, while no other shard can.
 * @throws Error that names the cause and the fix.
 */
export async function changeBaseline(path: string, change: (old: Baseline | undefined) => Baseline): Promise<void> {
  function fail(error: unknown): never {
    throw new Error(
      `Cannot write the baseline ${path}: ${errorText(error)}. Set baseline.file to a file that can be written.`,
    )
  }
  const target = followLinks(path)
  const { lock } = await import('proper-lockfile')
  await mkdir(dirname(target), { recursive: true }).catch(fail)
  // The first try has no retries, because proper-lockfile would also retry where the folder cannot be written.
  const release = await lock(target, { realpath: false }).catch((error: NodeJS.ErrnoException) =>
    error.code === 'ELOCKED' ? lock(target, { realpath: false, retries: WAIT_FOR_LOCK }).catch(fail) : fail(error),
  )
  try {
    const old = await readBaseline(path)
    const text = formatBaseline(change(old))
    await removeDrafts(target).catch(fail)
    // An unchanged baseline is not written again, so it keeps its line ends and its layout.
    if (!old || text !== formatBaseline(old)) await writeText(target, text).catch(fail)
  } finally {
    await release()
  }
}
