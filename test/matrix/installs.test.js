// The package as users get it, in folders outside the checkout. These tests need the npm registry.
import { cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { expectVerdicts, hasGpu, makeProject, SLOW_TRANSFORM } from '../support/cases.js'
import { canRunVitest5, configText, exec, LINE, ROOT } from '../support/project.js'

const LOWEST = { 4: '4.1.0', 5: '5.0.0' }[LINE]
const HIGHEST = { 4: '4.1.12', 5: '5.1.2' }[LINE]
const PLAYWRIGHT = 'playwright@1.66.1'
const parent = mkdtempSync(join(tmpdir(), 'compile-clock-'))
const source = join(parent, 'source')
let tarball

async function sh(cwd, command, ...args) {
  const { code, output, stdout } = await exec(command, args, { cwd })
  expect(code, output).toBe(0)
  return stdout
}
const npm = (cwd, ...args) => sh(cwd, 'npm', ...args, '--no-audit', '--no-fund', '--prefer-offline')

async function installAndRun(install) {
  const project = makeProject({ parent, copy: ['cases/basics.test.js'] })
  project.bin = project.path('node_modules/vitest/vitest.mjs')
  await install(project.root)
  expect(expectVerdicts(await project.run()).stdout).toMatch(/blocking compile pauses the timeout.* compile \d/)
  return project
}

beforeAll(async () => {
  for (const part of [
    'package.json',
    'package-lock.json',
    'tsconfig.json',
    '.gitignore',
    'rolldown.config.ts',
    'plugin',
  ]) {
    cpSync(join(ROOT, part), join(source, part), { recursive: true })
  }
  await sh(source, 'git', 'init')
  await sh(source, 'git', 'add', '.')
  await sh(
    source,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.invalid',
    '-c',
    'commit.gpgsign=false',
    'commit',
    '-m',
    'source',
  )
  // `prepare` would build anew under the other tests' feet.
  await npm(ROOT, 'pack', '--ignore-scripts', '--pack-destination', parent)
  tarball = join(
    parent,
    readdirSync(parent).find((name) => name.endsWith('.tgz')),
  )
})
afterAll(() => rmSync(parent, { recursive: true, force: true }))

test(`from a tarball, on Vitest ${LOWEST}`, () =>
  installAndRun((root) => npm(root, 'install', tarball, `vitest@${LOWEST}`)))

test(`with pnpm, on Vitest ${HIGHEST}`, () =>
  installAndRun((root) =>
    sh(
      root,
      join(ROOT, 'node_modules/.bin/pnpm'),
      'add',
      tarball,
      `vitest@${HIGHEST}`,
      '--store-dir',
      join(parent, 'store'),
    ),
  ))

test('from a git URL', () =>
  installAndRun((root) => npm(root, 'install', `git+${pathToFileURL(source)}`, `vitest@${HIGHEST}`)))

test('as a linked folder, in Node and in a page', async () => {
  const browser = hasGpu ? [`@vitest/browser-playwright@${HIGHEST}`, PLAYWRIGHT] : []
  const project = await installAndRun((root) =>
    npm(root, 'install', '--ignore-scripts', '--install-links=false', ROOT, `vitest@${HIGHEST}`, ...browser),
  )
  if (!hasGpu) return
  project.write({ 'vitest.config.js': configText({ browser: true }) })
  expectVerdicts(await project.run())
})

test.runIf(hasGpu)("on Vite 6, a page's transforms are credited", async () => {
  const copy = ['cases/transform.test.js', 'cases/modules']
  const project = makeProject({ parent, copy, browser: true, plugins: SLOW_TRANSFORM })
  project.bin = project.path('node_modules/vitest/vitest.mjs')
  await npm(
    project.root,
    'install',
    tarball,
    'vite@6.4.6',
    `vitest@${HIGHEST}`,
    `@vitest/browser-playwright@${HIGHEST}`,
    PLAYWRIGHT,
  )
  expectVerdicts(await project.run())
})

// Cloudflare's tools need Node 22.
test.runIf(canRunVitest5)("under Cloudflare's pool, which runs the tests in workerd", async () => {
  const files = {
    'worker.js': "export default { fetch: () => new Response('hello') }",
    'a.test.js': `import { SELF } from 'cloudflare:test'
import { expect, test } from 'vitest'
test('answers', async () => expect(await (await SELF.fetch('http://localhost/')).text()).toBe('hello'))
test('sleeps', { timeout: 200, meta: { failsWith: 'timed out in 200ms' } }, () => new Promise((resolve) => setTimeout(resolve, 1000)))`,
  }
  const miniflare = { cf: false, compatibilityDate: '2026-01-01', compatibilityFlags: ['nodejs_compat'] }
  const plugins = `cloudflareTest(${JSON.stringify({ main: './worker.js', miniflare })})`
  const project = makeProject({
    parent,
    files,
    plugins,
    head: "import { cloudflareTest } from '@cloudflare/vitest-plugin'",
  })
  project.bin = project.path('node_modules/vitest/vitest.mjs')
  await npm(
    project.root,
    'install',
    '--legacy-peer-deps',
    tarball,
    `vitest@${HIGHEST}`,
    'vite@8',
    '@cloudflare/vitest-plugin@1.11.3',
  )
  expectVerdicts(await project.run([], { WRANGLER_SEND_METRICS: 'false' }))
})
