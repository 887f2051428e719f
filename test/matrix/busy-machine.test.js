import { mkdirSync, readdirSync, readFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { describe, expect, onTestFinished, test } from 'vitest'
import {
  CHORES,
  expectVerdicts,
  hasGpu,
  makeProject,
  NODE_AND_CHROMIUM,
  runCases,
  SIGNALS,
  SLOW_SERVER,
  SLOW_TRANSFORM,
} from '../support/cases.js'
import { underLoad } from '../support/load.js'
import { ROOT, start } from '../support/project.js'

const NAP = `{ name: 'nap', config: () => ({ test: { browser: { commands: { nap: (_, ms) => new Promise((done) => setTimeout(done, ms)) } } } }) }`

function allowedCores() {
  const ranges = /Cpus_allowed_list:\s(.*)/.exec(readFileSync('/proc/self/status', 'utf8'))[1].split(',')
  return ranges.flatMap((range) => range.split('-'))
}

const whileBusy = (work) => underLoad(3 * availableParallelism(), work)
const WORK = `import { test } from 'vitest'
import { spin } from './support/time.js'
test('works', { meta: { runBudget: 250 } }, () => spin(200))`

describe.runIf(process.platform === 'linux')('on a busy machine', () => {
  test('work is excused, and a sleep or a hang is not', () => whileBusy(() => runCases(['busy'])))

  test("a test's team is excused, and nothing is left behind", async () => {
    const project = makeProject({ copy: ['cases/team.test.js'] })
    mkdirSync(project.path('tmp'))
    expectVerdicts(await whileBusy(() => project.run([], { TMPDIR: project.path('tmp') })))
    expect(readdirSync(project.path('tmp')).filter((name) => name.startsWith('compile-clock'))).toEqual([])
  })

  test.runIf(hasGpu)("so is a page's", async () => {
    await whileBusy(() => runCases(['busy-page'], { browser: true, plugins: `${SLOW_TRANSFORM}, ${CHORES}` }))
  })

  test.for(NODE_AND_CHROMIUM)('in $where, a budget excuses no wait that takes as long on an idle one', ({ browser }) =>
    whileBusy(() =>
      runCases(['doubt'], { browser, plugins: browser ? NAP : '', head: SLOW_SERVER, test: '{ provide }' }),
    ),
  )

  test.runIf(hasGpu)("a page under MSW's service worker is excused, and does not deadlock", () => {
    const files = { 'public/mockServiceWorker.js': readFileSync(`${ROOT}/node_modules/msw/lib/mockServiceWorker.js`) }
    const vite = { optimizeDeps: { include: ['msw', 'msw/browser'] } }
    return whileBusy(() => runCases(['service-worker'], { browser: true, files, vite }))
  })

  test.runIf(hasGpu)("a software driver's threads are covered", async () => {
    const calibration = await makeProject({ copy: ['workloads/worth/calibrate.test.js'] }).run()
    const env = { LAPS: String(Math.round(2.5 * calibration.tests[0].meta.laps)) }
    await whileBusy(() => runCases(['busy-kernel'], { env }))
  })

  test('a thread that is starved is not ended', async () => {
    const source =
      "import { test } from 'vitest'\nimport { spin } from './support/time.js'\ntest('starved', { timeout: 1200 }, () => spin(900))"
    const project = makeProject({
      files: { 'a.test.js': source },
      options: { blockedTimeout: 1000, compileTimeout: 1000 },
    })
    expectVerdicts(await underLoad(6 * availableParallelism(), () => project.run()))
  })

  const divert = (to) => `const fs = require('fs'), { openSync } = fs
fs.openSync = (path, ...rest) => openSync(rest.length && String(path).startsWith('/proc/thread-self') ? '${to}' : path, ...rest)`

  test('where /proc is missing or gives zeros, the wait is estimated', async () => {
    const files = {
      'a.test.js': WORK,
      'zeros': '0 0 0\n',
      'missing.cjs': divert('missing'),
      'zeros.cjs': divert('zeros'),
    }
    const projects = ['missing', 'zeros'].map((name) => ({
      extends: true,
      test: { name, execArgv: ['--require', `./${name}.cjs`] },
    }))
    const { tests } = await whileBusy(() => makeProject({ files, test: { projects } }).run())
    const isEstimated = Boolean(process.threadCpuUsage)
    expect(tests.map(({ meta }) => meta.compileClock.cpuWait > 100)).toEqual([isEstimated, isEstimated])
  })

  test('with excuseCpuWait off, the wait counts and is named', async () => {
    const source = `${WORK}\ntest('times out', { timeout: 250 }, () => spin(200))`
    const run = await whileBusy(() =>
      makeProject({ files: { 'a.test.js': source }, options: { excuseCpuWait: false } }).run(),
    )
    const named = expect.stringMatching(/mostly busy.*waiting for a CPU. That counts/s)
    expect(run.tests.map(({ errors }) => errors[0]?.message)).toEqual([named, named])
  })
})

describe.runIf(process.platform === 'linux')('on an idle machine', () => {
  test.for(['forks', 'threads'])("in %s, a test's own work is no outside load", (pool) =>
    runCases(['own-work'], { test: { pool } }),
  )

  test.runIf(availableParallelism() > 1)('nor is load on a core that the tests may not use', async () => {
    const source = `import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import { test } from 'vitest'
import { mustFail, OVER_BUDGET } from './support/cases.js'
const work = "const cpu = () => parseInt(require('fs').readFileSync('/proc/thread-self/schedstat')) / 1e6; while (cpu() < 250);"
test('a second of CPU', mustFail(OVER_BUDGET, { timeout: 60_000, meta: { runBudget: 700 } }), () => Promise.all([1, 2, 3, 4].map(() => once(new Worker(work, { eval: true }), 'exit'))))`
    const [own, other] = allowedCores()
    const { child } = start('taskset', [
      '-c',
      other,
      process.execPath,
      '-e',
      'for (const end = Date.now() + 60_000; Date.now() < end; );',
    ])
    onTestFinished(() => void child.kill())
    expectVerdicts(
      await makeProject({ files: { 'a.test.js': source }, runtime: ['taskset', '-c', own, process.execPath] }).run(),
    )
  })

  test('nor is a child that the sampler cannot report on', () => {
    const files = { 'no-temp.js': "process.env.TMPDIR = '/proc/none'" }
    return runCases(['own-work'], { files, test: { setupFiles: ['no-temp.js'] } })
  })

  test.runIf(hasGpu)("nor is a page's GPU work, once the other pages have run out of files", async () => {
    const files = {
      'ends.test.js': `import { test } from 'vitest'
test('ends', () => fetch('/signal/next').then(() => fetch('/signal/compiling')))`,
      'last.test.js': `import { test } from 'vitest'
import { sleep } from './support/time.js'
import { computeDescriptor, computeShader, dispatch, getDevice, lapsFor } from './support/webgpu.js'
const device = await getDevice()
const pipeline = device.createComputePipeline(computeDescriptor(device, computeShader(1)))
const laps = await lapsFor(500, (count) => dispatch(device, pipeline, count)())
test('outlasts the other', () => fetch('/signal/compile').then(() => sleep(1500)))
test.for([1, 2])('works %i', async () => {
  const script = URL.createObjectURL(new Blob(['for (;;);']))
  const workers = Array.from({ length: ${availableParallelism()} }, () => new Worker(script))
  await dispatch(device, pipeline, 3 * laps)()
  for (const worker of workers) worker.terminate()
})`,
    }
    const project = makeProject({
      files,
      browser: true,
      plugins: SIGNALS,
      test: { maxWorkers: 2, testTimeout: 60_000 },
    })
    const results = expectVerdicts(await project.run())
    // Real load may pass by during one of them.
    const timings = ['works 1', 'works 2'].map((name) => results.test(name).meta.compileClock)
    expect(Math.min(...timings.map(({ run, cpuWait }) => cpuWait / run))).toBeLessThan(1 / 8)
  })

  test("in threads, another file's use of the thread pool is excused by a timeout and not by a budget", async () => {
    const head = `import { pbkdf2 } from 'node:crypto'
import { existsSync, writeFileSync } from 'node:fs'
import { promisify } from 'node:util'
import { test, vi } from 'vitest'
import { spin } from './support/time.js'
`
    const files = {
      'pool.test.js': `${head}test('uses the pool', () => Promise.all(Array.from({ length: ${4 * availableParallelism()} }, async () => {
  for (writeFileSync('started', ''); !existsSync('done'); ) await promisify(pbkdf2)('', '', 1e5, 32, 'sha256')
})))`,
      'own.test.js': `${head}test('waits', () => vi.waitUntil(() => existsSync('started'), 60_000))
test('works', { meta: { runBudget: 60_000 } }, () => spin(400))
test('ends', () => writeFileSync('done', ''))`,
    }
    const project = makeProject({ files, test: { pool: 'threads', maxWorkers: 2, testTimeout: 60_000 } })
    const run = await project.run([], { UV_THREADPOOL_SIZE: String(4 * availableParallelism()) })
    const { run: runTime, cpuWait, budget } = expectVerdicts(run).test('works').meta.compileClock
    expect(cpuWait).toBeGreaterThan(0.4 * runTime)
    expect(budget.used).toBeGreaterThan(0.8 * runTime)
  })

  test('a run that is killed leaves no file of the plugin behind', async () => {
    const source = `import { execSync } from 'node:child_process'
import { test } from 'vitest'
test('hangs up', () => void execSync('kill -HUP ' + process.ppid))`
    const project = makeProject({ files: { 'a.test.js': source } })
    mkdirSync(project.path('tmp'))
    const { code } = await project.run([], { TMPDIR: project.path('tmp') })
    expect([code === 0, readdirSync(project.path('tmp')).filter((name) => name.startsWith('compile-clock'))]).toEqual([
      false,
      [],
    ])
  })
})

test.runIf(process.platform === 'linux')(
  'a stalled virtual machine is excused, and a blocking wait on it is not',
  async () => {
    // Linux counts no wait for a process that is stopped, and this /proc/stat calls all the time stolen.
    const steal = `const fs = require('fs'), { openSync, readSync } = fs
let stat
fs.openSync = (path, ...rest) => path === '/proc/stat' ? (stat = openSync(path, ...rest)) : openSync(path, ...rest)
fs.readSync = (file, buffer, ...rest) => file === stat ? buffer.write('cpu  0 0 0 0 0 0 0 ' + Math.round(Date.now() / 5)) : readSync(file, buffer, ...rest)`
    const source = `import { spawn } from 'node:child_process'
import { test } from 'vitest'
import { mustFail, OVER_BUDGET } from './support/cases.js'
test('stalled', { timeout: 500 }, () => {
  spawn('sh', ['-c', 'sleep 1; kill -CONT ' + process.pid])
  process.kill(process.pid, 'SIGSTOP')
})
test('blocked', mustFail(OVER_BUDGET, { meta: { runBudget: 500 } }), () => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000))`
    const files = { 'a.test.js': source, 'steal.cjs': steal }
    expectVerdicts(await makeProject({ files, test: { execArgv: ['--require', './steal.cjs'] } }).run())
  },
)

describe('the estimate, which other systems get', () => {
  const head = "globalThis[Symbol.for('vitest-compile-clock.estimate')] = true"

  test('excuses work and no blocking wait, or else says that the machine was busy', async () => {
    const run = await whileBusy(() => makeProject({ copy: ['cases/estimate.test.js'], head }).run())
    if (process.threadCpuUsage) expectVerdicts(run)
    else expect(run.test('too much work').errors[0].message).toMatch('had no idle core')
  })

  test.runIf(hasGpu)("excuses a page's thread", () => {
    const args = ['-t', 'for JS|too much JS|a sleep|of sleeps|a hang']
    return whileBusy(() => runCases(['busy-page'], { browser: true, head, args, filtered: true }))
  })
})
