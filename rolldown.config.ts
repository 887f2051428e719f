// A worker loads the plugin for every test file, so each entry is as few files, and as little code, as it can be.
import { readdirSync, readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { defineConfig, type OutputOptions, type Plugin, type RolldownOptions } from 'rolldown'
import * as builtins from './plugin/util/builtins.ts'

const BUNDLED = ['fast-string-width', 'fast-string-truncated-width', 'stacktrace-parser']

/** In these bundles `Math` and the like are the copies in builtins.ts, so that no spy hears the plugin. */
const BESIDE_TESTS = ['index.js', 'core.js', 'node.js', 'page.js']
const CAPTURED = Object.fromEntries(
  Object.keys(builtins).map((name) => [name, [resolve('plugin/util/builtins.ts'), name] as [string, string]]),
)

function licenceOf(name: string): string {
  const file = readdirSync(`node_modules/${name}`).find((entry) => /^licen[cs]e/i.test(entry))
  return `# ${name}\n\n${readFileSync(`node_modules/${name}/${file}`, 'utf8')}`
}

const carryLicences: Plugin = {
  name: 'carry-licences',
  buildEnd() {
    this.emitFile({ type: 'asset', fileName: 'THIRD-PARTY-LICENSES.md', source: BUNDLED.map(licenceOf).join('\n') })
  },
}

/** A setup file is evaluated for each test file, and the bundle that it imports only once. */
const keepBundleApart: Plugin = {
  name: 'keep-bundle-apart',
  resolveId: (id) => (/^\.\/(?:node|page)\.js$/.test(id) ? { id, external: 'absolute' } : null),
}

/** Puts a constant in the place of each use of `inNode`, so that the other place's code is left out. */
function builtFor(place: 'node' | 'page'): Plugin {
  return {
    name: 'built-for',
    transform(code) {
      const declaration = /^import \{ inNode \}.*\n/m
      if (!declaration.test(code)) return null
      return code.replace(declaration, '').replace(/\binNode\b/g, String(place === 'node'))
    },
  }
}

function bundle(input: string, file: string, plugins: Plugin[] = [], output: OutputOptions = {}): RolldownOptions {
  return {
    input: `plugin/${input}.ts`,
    platform: 'neutral',
    resolve: { mainFields: ['module', 'main'] },
    external: [/^node:/, /^vitest(\/|$)/, 'atomically', 'proper-lockfile', 'tinyrainbow', 'ws'],
    treeshake: { moduleSideEffects: false },
    plugins,
    transform: BESIDE_TESTS.includes(file) ? { inject: CAPTURED } : {},
    output: {
      dir: 'dist',
      entryFileNames: file,
      format: file.endsWith('.cjs') ? 'cjs' : 'esm',
      comments: false,
      codeSplitting: false,
      ...output,
    },
  }
}

/** It is parsed for every test file, which takes about 1 ms for each 20 kB. */
const COMPACT: OutputOptions = { minify: { compress: { dropDebugger: false } } }

export default defineConfig([
  bundle('index', 'index.js'),
  bundle('core', 'core.js', [carryLicences], { minify: { mangle: { toplevel: false } } }),
  bundle('plugin', 'plugin.js'),
  bundle('wiring/reach-check', 'reach-check.js'),
  bundle('cpu/host/sampler-thread', 'sampler.cjs'),
  bundle('report/outputs/html/app/main', 'report-page.js'),
  bundle('vitest/v4/preload', 'preload.cjs'),
  bundle('wiring/node', 'node.js', [builtFor('node')], COMPACT),
  bundle('wiring/page', 'page.js', [builtFor('page')], COMPACT),
  bundle('wiring/setup-node', 'setup-node.js', [keepBundleApart]),
  bundle('wiring/setup-browser', 'setup-browser.js', [keepBundleApart]),
])
