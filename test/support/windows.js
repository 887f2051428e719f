// Projects that Node's Windows build runs under Wine. That shows Windows's paths and missing APIs, but not its scheduler.
import { execSync } from 'node:child_process'
import { cpSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { windowsNode } from '../../fixtures/support/machine.js'
import { makeProject } from './cases.js'
import { installPackage, ROOT, scratchOf } from './project.js'

const HOME = join(scratchOf(), 'with a space')

/** Editors start Vitest with a lower-case drive letter. */
const LAUNCHER = `const lower = (path) => path.replace(/^./, (drive) => drive.toLowerCase())
const vitest = lower(require('path').join(__dirname, 'node_modules/vitest/vitest.mjs'))
const options = { cwd: lower(process.cwd()), stdio: 'inherit' }
process.exitCode = require('child_process').spawnSync(process.execPath, [vitest, ...process.argv.slice(3)], options).status`

/** Under Wine, Node cannot write to a pipe, so its output goes through a file. */
const THROUGH_A_FILE = 'wine "$@" </dev/null >output.txt 2>&1; code=$?; cat output.txt; exit $code'

export function prepareWindows() {
  for (const file of ['package.json', 'package-lock.json']) {
    cpSync(join(ROOT, 'fixtures/vitest-5', file), join(HOME, file))
  }
  execSync('npm ci --ignore-scripts --silent --os=win32 --cpu=x64', { cwd: HOME, stdio: ['ignore', 2, 2] })
  installPackage(HOME)
  writeFileSync(join(HOME, 'launcher.cjs'), LAUNCHER)
}

export function makeWindowsProject(settings) {
  const wine = [`WINEPREFIX=${join(windowsNode, 'prefix')}`, 'WINEDEBUG=-all', 'WINEDLLOVERRIDES=mscoree,mshtml=']
  const node = [join(windowsNode, 'node/node.exe'), join(HOME, 'launcher.cjs')]
  return makeProject({
    parent: HOME,
    runtime: ['env', ...wine, 'sh', '-c', THROUGH_A_FILE, 'sh', ...node],
    ...settings,
  })
}
