// Each entry is one file that stands alone: a worker loads it for every test file, and each import there costs time.
// The copies of the clock share their state through a global.
import { build } from 'rolldown'

const external = [/^node:/, /^vitest(\/|$)/, 'tinyrainbow']

function bundle(input, file, options = {}) {
  return {
    input: `plugin/${input}.ts`,
    platform: 'neutral',
    external,
    output: { file: `dist/${file}`, format: file.endsWith('.cjs') ? 'cjs' : 'esm', comments: false },
    ...options,
  }
}

const setup = (realm) =>
  bundle(`worker/setup-${realm}`, `setup-${realm}.js`, {
    plugins: [
      { name: 'keep-install-apart', resolveId: (id) => (id === './install.js' ? { id, external: 'absolute' } : null) },
    ],
  })

await build([
  bundle('index', 'index.js'),
  bundle('core', 'core.js'),
  bundle('plugin', 'plugin.js'),
  bundle('host/reach-check', 'reach-check.js'),
  bundle('internals/preload', 'preload.cjs'),
  bundle('worker/install', 'install.js'),
  setup('node'),
  setup('browser'),
])
