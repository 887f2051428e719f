// Labels and fingerprints for WebGPU's compiles. No shader text is kept.
import { fingerprint } from '../clock/fingerprint.js'
import { nextId } from './source.js'

type Stage = 'compute' | 'fragment' | 'vertex'
export type PipelineDescriptor = GPUObjectDescriptorBase & Partial<Record<Stage, Partial<GPUProgrammableStage>>>

const STAGES: Stage[] = ['compute', 'fragment', 'vertex']
const ENTRY_POINT = /@(compute|fragment|vertex)\b[^{};]*?\bfn\s+([\p{ID_Continue}]+)/gu
/** The members of a descriptor that hold GPU objects. */
const OBJECTS = new Set(['module', 'layout', 'bindGroupLayouts'])
/** No descriptor is deeper; what a library has hung on one may be, or may be a circle. */
const DEPTH = 6

const hashes = new WeakMap<object, string>()
const modules = new WeakMap<object, { label: string; entryPoints: Partial<Record<Stage, string>> }>()

const text = (value: unknown): string => (typeof value === 'string' ? value : '')

/** Any other object may inherit members. */
const isPlain = (value: object): boolean => !Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value)

function describe(value: unknown, key: string, depth: number): string {
  if (typeof value !== 'object' || value === null) return typeof value === 'function' ? '' : String(value)
  if (depth > DEPTH) return ''
  if (Array.isArray(value)) return `[${value.map((item) => describe(item, key, depth + 1)).join()}]`
  // Any other iterable may be good for one reading only, so like an object of unknown make it equals only itself.
  if (OBJECTS.has(key) || Symbol.iterator in value || !isPlain(value)) {
    if (!hashes.has(value)) hashes.set(value, `#${nextId()}`)
    return hashes.get(value)!
  }
  const members = Object.entries(value).filter(
    ([name, member]) => member !== undefined && (depth > 0 || name !== 'label'),
  )
  return `{${members
    .map(([name, member]) => `${name}:${describe(member, name, depth + 1)}`)
    .toSorted()
    .join()}}`
}

export function fingerprintOf(descriptor: unknown): string {
  return fingerprint(describe(descriptor, '', 0))
}

export function rememberLayout(layout: object, descriptor: unknown): void {
  hashes.set(layout, fingerprintOf(descriptor))
}

export function rememberModule(module: object, { code, label }: GPUShaderModuleDescriptor): void {
  if (typeof code !== 'string') return
  const entryPoints: Partial<Record<Stage, string>> = {}
  // Split and joined, as V8 would keep the whole shader alive behind a slice of it.
  for (const [, stage, name] of code.matchAll(ENTRY_POINT)) entryPoints[stage as Stage] ??= name!.split('').join('')
  hashes.set(module, fingerprint(code))
  modules.set(module, { label: text(label), entryPoints })
}

export function moduleLabel(descriptor: GPUShaderModuleDescriptor | undefined): string {
  return text(descriptor?.label) || 'shader module'
}

/** The pipeline's label, or else its module's, or else its entry point. */
export function pipelineLabel(descriptor: PipelineDescriptor | undefined): string {
  const stage = STAGES.find((name) => descriptor?.[name]) ?? 'compute'
  const { module, entryPoint } = descriptor?.[stage] ?? {}
  const known = module && modules.get(module)
  return text(descriptor?.label) || known?.label || text(entryPoint) || known?.entryPoints[stage] || 'pipeline'
}
