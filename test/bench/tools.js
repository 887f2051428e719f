import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { chromium } from '../../fixtures/support/machine.js'
import { installOnce, LINE, prepareLine, Project, ROOT } from '../support/project.js'

const WORKLOADS = join(ROOT, 'fixtures/workloads')

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}

export function printTable(heading, head, rows) {
  const line = (cells) => `| ${cells.join(' | ')} |`
  console.log(['', `### ${heading}`, '', line(head), line(head.map(() => '---')), ...rows.map(line)].join('\n'))
}

export function prepareWorkloads(lines = [LINE]) {
  if (!chromium) {
    throw new Error(
      'The benchmarks need Chromium. Install it (apt-get install chromium libvulkan1), or set CHROMIUM to its path.',
    )
  }
  installOnce(WORKLOADS)
  for (const line of lines) prepareLine(line)
}

/** A project that can import the third-party workloads. A page gets `libraries` bundled beforehand, or it would reload. */
export function workloadProject({ copy = [], libraries = [], ...settings }) {
  const optimizeDeps = { exclude: ['webgpu', 'onnxruntime-web', '@swc/wasm-web', 'esbuild-wasm'], include: libraries }
  const vite = { cacheDir: '.vite', server: { fs: { allow: [ROOT] } }, optimizeDeps }
  const project = new Project({ copy: ['workloads/jax-sweep.js', ...copy], vite, ...settings })
  symlinkSync(join(WORKLOADS, 'node_modules'), project.path('node_modules'), 'junction')
  return project
}

/** A benchmark must not report on work that failed. */
export function mustPass(run) {
  if (run.code !== 0) throw new Error(`A workload failed:\n${run.output}`)
  return run
}
