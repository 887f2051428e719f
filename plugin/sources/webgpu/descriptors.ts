// The members of WebGPU's descriptors that affect a compile, with the defaults that the spec gives them.

/** How to read a member: a plain value with its default, a GPU object, a record, a dictionary or a sequence. */
export type Member =
  | { is: 'value'; fallback?: string | number | boolean }
  | { is: 'object' }
  | { is: 'record' }
  | { is: 'dictionary'; members: Members; optional: boolean }
  | { is: 'sequence'; item: Member; ordered: boolean }

export type Members = Record<string, Member>

const value = (fallback?: string | number | boolean): Member => ({ is: 'value', fallback })
/** A dictionary whose absence means the same as `{}`. */
const dictionary = (members: Members): Member => ({ is: 'dictionary', members, optional: false })
/** A dictionary whose absence switches something off, and so differs from `{}`. */
const optional = (members: Members): Member => ({ is: 'dictionary', members, optional: true })
const sequence = (item: Member): Member => ({ is: 'sequence', item, ordered: true })
const set = (item: Member): Member => ({ is: 'sequence', item, ordered: false })

const ALL_BITS = 0xffffffff
const OBJECT: Member = { is: 'object' }
const STAGE: Members = { module: OBJECT, entryPoint: value(), constants: { is: 'record' } }
const BLEND = dictionary({ operation: value('add'), srcFactor: value('one'), dstFactor: value('zero') })
const KEEP = value('keep')
const STENCIL = dictionary({ compare: value('always'), failOp: KEEP, depthFailOp: KEEP, passOp: KEEP })
const ATTRIBUTE = dictionary({ format: value(), offset: value(), shaderLocation: value() })

const COMPUTE: Members = { layout: OBJECT, compute: dictionary(STAGE) }

const RENDER: Members = {
  layout: OBJECT,
  vertex: dictionary({
    ...STAGE,
    buffers: sequence(optional({ arrayStride: value(), stepMode: value('vertex'), attributes: set(ATTRIBUTE) })),
  }),
  primitive: dictionary({
    topology: value('triangle-list'),
    stripIndexFormat: value(),
    frontFace: value('ccw'),
    cullMode: value('none'),
    unclippedDepth: value(false),
  }),
  depthStencil: optional({
    format: value(),
    depthWriteEnabled: value(),
    depthCompare: value(),
    stencilFront: STENCIL,
    stencilBack: STENCIL,
    stencilReadMask: value(ALL_BITS),
    stencilWriteMask: value(ALL_BITS),
    depthBias: value(0),
    depthBiasSlopeScale: value(0),
    depthBiasClamp: value(0),
  }),
  multisample: dictionary({ count: value(1), mask: value(ALL_BITS), alphaToCoverageEnabled: value(false) }),
  fragment: optional({
    ...STAGE,
    targets: sequence(
      optional({ format: value(), blend: optional({ color: BLEND, alpha: BLEND }), writeMask: value(0xf) }),
    ),
  }),
}

const BINDING = dictionary({
  binding: value(),
  visibility: value(),
  bindingArraySize: value(1),
  buffer: optional({ type: value('uniform'), hasDynamicOffset: value(false), minBindingSize: value(0) }),
  sampler: optional({ type: value('filtering') }),
  texture: optional({ sampleType: value('float'), viewDimension: value('2d'), multisampled: value(false) }),
  storageTexture: optional({ access: value('write-only'), format: value(), viewDimension: value('2d') }),
  externalTexture: optional({}),
})

export const PIPELINES: Record<string, Members> = {
  createComputePipeline: COMPUTE,
  createComputePipelineAsync: COMPUTE,
  createRenderPipeline: RENDER,
  createRenderPipelineAsync: RENDER,
}

export const LAYOUTS: Record<string, Members> = {
  createBindGroupLayout: { entries: set(BINDING) },
  createPipelineLayout: { bindGroupLayouts: sequence(OBJECT), immediateSize: value(0) },
}
