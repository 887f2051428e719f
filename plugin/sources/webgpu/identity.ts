// Labels and fingerprints for WebGPU's compiles. Shader text is kept only on request.
import type { Clock } from '../../clock/clock.js'
import { fingerprint } from '../../util/fingerprint.js'
import { nextId } from '../source.js'
import type { Member, Members } from './descriptors.js'

type Stage = 'compute' | 'fragment' | 'vertex'
export type PipelineDescriptor = GPUObjectDescriptorBase & Partial<Record<Stage, Partial<GPUProgrammableStage>>>

const STAGES: Stage[] = ['compute', 'fragment', 'vertex']
const ENTRY_POINT = /@(compute|fragment|vertex)\b[^{};]*?\bfn\s+([\p{ID_Continue}]+)/gu

const hashes = new WeakMap<object, string>()
const modules = new WeakMap<
  object,
  { label: string; code?: string; hasTextures: boolean; entryPoints: Partial<Record<Stage, string>> }
>()

const text = (value: unknown): string => (typeof value === 'string' ? value : '')

/**
 * The hash of a shader module or a layout. An object that was made before the hooks were installed gets a unique id,
 * and so equals only itself.
 */
function hashOf(object: object): string {
  if (!hashes.has(object)) hashes.set(object, `#${nextId()}`)
  return hashes.get(object)!
}

/**
 * Describes one member of a descriptor for the fingerprint. Only the members listed in descriptors.ts are read, so, as
 * for the platform, a dictionary's class and its extra properties do not matter.
 */
function describe(given: unknown, member: Member): unknown {
  if (member.is === 'value') return given ?? member.fallback
  if (member.is === 'object') return typeof given === 'object' && given ? hashOf(given) : given
  if (member.is === 'record') {
    return Object.entries(given ?? {})
      .map(([key, to]) => `${key}=${Number(to)}`)
      .toSorted()
  }
  if (member.is === 'dictionary') return given || !member.optional ? describeAll(given, member.members) : null
  // The platform has used up an iterator, so there is no telling what it held.
  if ('next' in Object(given)) return `#${nextId()}`
  const items = Array.from((given ?? []) as Iterable<unknown>, (item) => String(describe(item, member.item)))
  return `[${(member.ordered ? items : items.toSorted()).join(';')}]`
}

function describeAll(dictionary: unknown, members: Members): string {
  const given = Object(dictionary) as Record<string, unknown>
  const parts = Object.entries(members).map(([name, member]) => {
    const part = given[name]
    return describe(STAGES.includes(name as Stage) && part ? withEntryPoint(part, name as Stage) : part, member)
  })
  return `{${parts.join('|')}}`
}

/** A stage that names no entry point means its module's only one. */
function withEntryPoint(given: Partial<GPUVertexState & GPUFragmentState>, stage: Stage): object {
  const { module, entryPoint = module && modules.get(module)?.entryPoints[stage], constants, buffers, targets } = given
  return { module, entryPoint, constants, buffers, targets }
}

export function fingerprintOf(descriptor: unknown, members: Members): string {
  return fingerprint(describeAll(descriptor, members))
}

export function rememberLayout(layout: object, descriptor: unknown, members: Members): void {
  hashes.set(layout, fingerprintOf(descriptor, members))
}

export function rememberModule(clock: Clock, module: object, { code, label }: GPUShaderModuleDescriptor): void {
  if (typeof code !== 'string') return
  const entryPoints: Partial<Record<Stage, string>> = {}
  // The name is split and joined to copy it, as V8 would keep the whole shader alive behind a slice of it.
  for (const [, stage, name] of code.matchAll(ENTRY_POINT)) entryPoints[stage as Stage] ??= name!.split('').join('')
  hashes.set(module, fingerprint(code))
  modules.set(module, {
    label: text(label),
    entryPoints,
    hasTextures: /\btexture(?:Sample|Load|Gather)/.test(code),
    ...(clock.file?.sourceTexts && { code }),
  })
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

export function pipelineText(descriptor: PipelineDescriptor): string {
  const codes = STAGES.toReversed().map((stage) => modules.get(descriptor[stage]?.module ?? {})?.code)
  return [...new Set(codes)].filter(Boolean).join('\n\n')
}

export function samplesTextures(descriptor: PipelineDescriptor): boolean {
  return STAGES.some((stage) => modules.get(descriptor[stage]?.module ?? {})?.hasTextures)
}
