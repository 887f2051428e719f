// Each entry is one file that stands alone: a worker loads it for every test file, and each import there costs time.
// The copies of the clock share their state through the registry.
import { readdirSync, readFileSync } from 'node:fs'
import { defineConfig, type Plugin, type RolldownOptions } from 'rolldown'

const BUNDLED = ['fast-string-width', 'fast-string-truncated-width', 'stacktrace-parser']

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

const keepInstallApart: Plugin = {
  name: 'keep-install-apart',
  resolveId: (id) => (id === './install.js' ? { id, external: 'absolute' } : null),
}

function bundle(input: string, file: string, ...plugins: Plugin[]): RolldownOptions {
  return {
    input: `plugin/${input}.ts`,
    platform: 'neutral',
    resolve: { mainFields: ['module', 'main'] },
    external: [/^node:/, /^vitest(\/|$)/, 'atomically', 'tinyrainbow'],
    plugins,
    output: { dir: 'dist', entryFileNames: file, format: file.endsWith('.cjs') ? 'cjs' : 'esm', comments: false },
  }
}

export default defineConfig([
  bundle('index', 'index.js'),
  bundle('core', 'core.js', carryLicences),
  bundle('plugin', 'plugin.js'),
  bundle('host/reach-check', 'reach-check.js'),
  bundle('vitest/v4/preload', 'preload.cjs'),
  bundle('worker/install', 'install.js'),
  bundle('worker/setup-node', 'setup-node.js', keepInstallApart),
  bundle('worker/setup-browser', 'setup-browser.js', keepInstallApart),
])
