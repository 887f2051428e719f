// A user's project in a scratch folder, with the built package installed beside it, and a real Vitest to run there.
import { execSync, spawn } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { dawnEnv } from '../../fixtures/support/machine.js'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))
/** Where each line of Vitest is installed. A project made under that folder finds it. */
const HOMES = { 4: ROOT, 5: join(ROOT, 'fixtures/vitest-5') }
export const LINE = Number(process.env.TEST_VITEST || 4)
if (!HOMES[LINE]) throw new Error(`TEST_VITEST must be 4 or 5, but is "${process.env.TEST_VITEST}".`)

export const scratchOf = (line = LINE) => join(HOMES[line], '.tmp')
export const vitestOf = (line = LINE) => join(HOMES[line], 'node_modules/vitest/vitest.mjs')

export function installOnce(folder) {
  if (!existsSync(join(folder, 'node_modules'))) {
    execSync('npm ci --ignore-scripts', { cwd: folder, stdio: ['ignore', 2, 2] })
  }
}

/** Gets a line of Vitest ready, with the package as it was last built. */
export function prepareLine(line = LINE) {
  if (line === 5 && !canRunVitest5) {
    throw new Error(`Vitest 5 needs Node 22.12 or later, and this is ${process.version}.`)
  }
  installOnce(HOMES[line])
  installPackage(scratchOf(line))
}

const [major, minor] = process.versions.node.split('.').map(Number)
export const canRunVitest5 = major > 22 || (major === 22 && minor >= 12)

/** A copy and not a link, as Vitest treats a package under node_modules differently. */
export function installPackage(folder, name = 'vitest-compile-clock') {
  const target = join(folder, 'node_modules', name)
  rmSync(target, { recursive: true, force: true })
  for (const part of ['dist', 'package.json']) cpSync(join(ROOT, part), join(target, part), { recursive: true })
}

/** What the outer Vitest, a terminal or a CI system has set would change the inner one's behaviour. */
function cleanEnv() {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(VITEST|NODE_ENV$|FORCE_COLOR|GITHUB_|COMPILE_CLOCK|npm_)/.test(name),
  )
  return { ...Object.fromEntries(inherited), ...dawnEnv(), NO_COLOR: '1' }
}

export function start(command, args, { cwd, env } = {}) {
  const child = spawn(command, args, { cwd, env: { ...cleanEnv(), ...env }, timeout: 600_000, killSignal: 'SIGKILL' })
  const result = { stdout: '', stderr: '', output: '' }
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      result[stream] += text
      result.output += text
    })
  }
  const done = new Promise((resolve, reject) =>
    child.on('error', reject).on('close', (code) => resolve({ ...result, code })),
  )
  return { child, result, done }
}

export const exec = (...args) => start(...args).done

/** `options`, `test` and `plugins` are source text, or values to be written as JSON. */
export function configText({
  options = {},
  test = {},
  browser = false,
  stock = false,
  plugins = '',
  head = '',
  vite = {},
} = {}) {
  const text = (value) => (typeof value === 'string' ? value : JSON.stringify(value))
  return `import { compileClock } from 'vitest-compile-clock/plugin'
import { browserConfig } from './support/machine.js'
${head}
export default {
  plugins: [${stock ? '' : `compileClock(${text(options)}), `}${plugins}],
  optimizeDeps: { exclude: ['webgpu'] },
  ...${text(vite)},
  test: { ${browser ? `browser: await browserConfig(${Array.isArray(browser) ? text(browser) : ''}), ` : ''}...${text(test)} },
}
`
}

export class Project {
  /** `copy` names files or folders under fixtures/, and `runtime` is the command that runs Vitest. The rest of the settings make the config. */
  constructor({
    files = {},
    copy = [],
    line = LINE,
    parent = scratchOf(line),
    runtime = [process.execPath],
    ...settings
  } = {}) {
    this.bin = vitestOf(line)
    this.runtime = runtime
    mkdirSync(parent, { recursive: true })
    this.root = mkdtempSync(join(parent, 'project-'))
    for (const path of ['support', ...copy]) cpSync(join(ROOT, 'fixtures', path), this.path(path), { recursive: true })
    for (const name of ['results-reporter.js', 'load.js']) cpSync(new URL(name, import.meta.url), this.path(name))
    this.write({
      'package.json': '{ "private": true, "type": "module" }',
      'vitest.config.js': configText(settings),
      ...files,
    })
  }

  path(...parts) {
    return join(this.root, ...parts)
  }

  write(files) {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(this.path(path)), { recursive: true })
      writeFileSync(this.path(path), text)
    }
  }

  read(path) {
    return readFileSync(this.path(path), 'utf8')
  }

  list(path) {
    return readdirSync(this.path(path), { recursive: true })
  }

  json(path) {
    return JSON.parse(this.read(path))
  }

  /** For a user, a fault in one of the plugin's hooks is only a warning. Here it fails the test. */
  async vitest(args, env) {
    const [command, ...flags] = this.runtime
    const result = await exec(command, [...flags, this.bin, ...args], { cwd: this.root, env })
    if (!this.hasFaultyHook && /Its hook on .* was switched off/.test(result.output)) throw new Error(result.output)
    return result
  }

  /** Runs the tests, and gives the output with each test's result. */
  async run(args = [], env = {}) {
    rmSync(this.path('results.json'), { force: true })
    const reporter = args.some((arg) => arg.startsWith('--reporter')) ? [] : ['--reporter=verbose']
    const result = await this.vitest(['run', ...args, ...reporter, '--reporter=./results-reporter.js'], env)
    const results = existsSync(this.path('results.json'))
      ? this.json('results.json')
      : { tests: [], files: [], errors: [] }
    return { ...result, ...results, test: (name) => results.tests.find((test) => test.name === name) }
  }

  remove() {
    rmSync(this.root, { recursive: true, force: true })
  }
}
