import { expect, onTestFinished } from 'vitest'
import { chromium, swiftShader } from '../../fixtures/support/machine.js'
import { Project } from './project.js'

export const hasGpu = Boolean(chromium && swiftShader)
export const NODE_AND_CHROMIUM = [{ where: 'Node' }, ...(hasGpu ? [{ where: 'Chromium', browser: true }] : [])]

/** A Vite plugin under which a module with ?slow takes 1.5 s to transform, and one with ?slowest 5 s. */
export const SLOW_TRANSFORM = `{ name: 'slow', transform: (_, id) => /[?&]slow/.test(id)
  ? new Promise((done) => setTimeout(done, id.includes('slowest') ? 5000 : 1500)) : undefined }`

/** A Vite plugin. A request under `/never` gets no answer, and `/never/end` a body that never ends. */
export const NEVER_ANSWERS =
  "{ name: 'never', configureServer: (server) => void server.middlewares.use('/never', ({ url }, response) => url === '/end' && response.write('begun')) }"

/** A Vite plugin. From `/chores/start` to `/chores/stop`, a thread of Vitest's process works for no test. */
export const CHORES = `(() => {
  let isOn = false
  const work = () => isOn && process.getBuiltinModule('crypto').pbkdf2('', '', 1e5, 32, 'sha256', work)
  return { name: 'chores', configureServer: (server) => void server.middlewares.use('/chores', ({ url }, response) => {
    isOn = url === '/start'
    work()
    response.end()
  }) }
})()`

/** A Vite plugin for `cases/neighbours`. `/compile` has the other page start a compile, and is answered once it has. */
export const SIGNALS = `(() => {
  const [orders, takers, starters] = [[], [], []]
  return { name: 'signals', configureServer: (server) => void server.middlewares.use('/signal', ({ url }, response) => {
    if (url === '/next') takers.push(response)
    else if (url === '/compiling') for (const each of [response, starters.shift()]) each.end()
    else orders.push(url.slice(1)), url === '/done' ? response.end() : starters.push(response)
    if (orders.length && takers.length) takers.shift().end(orders.shift())
  }) }
})()`

/** A config's head, with a backend outside the tests' workers: `/70` answers after 70 ms. */
export const SLOW_SERVER = `const server = process.getBuiltinModule('http').createServer(({ url }, response) => {
  setTimeout(() => response.setHeader('access-control-allow-origin', '*').end(), Number(url.slice(1))).unref()
}).on('connection', (socket) => socket.unref()).listen(0, '127.0.0.1').unref()
await process.getBuiltinModule('events').once(server, 'listening')
const provide = { slowServer: 'http://127.0.0.1:' + server.address().port }`

/** A project that lasts for one test. That of a failed test stays, to be looked at. */
export function makeProject(settings) {
  const project = new Project(settings)
  onTestFinished(({ task }) => void (task.result.state === 'pass' && project.remove()))
  return project
}

function mismatch({ name, state, errors }, pattern, otherwise) {
  const messages = errors.map(({ message }) => message).join('\n')
  const holds = pattern ? new RegExp(pattern, 's').test(messages) : state ? otherwise.includes(state) : !messages
  return holds ? [] : [`${name}: wanted ${pattern ? `/${pattern}/` : 'a pass'}, got ${state}. ${messages}`]
}

/** Checks that each case ended as its meta says. */
export function expectVerdicts(run, { stock = false, filtered = false } = {}) {
  const wrong = [
    ...run.tests.flatMap((test) =>
      filtered && test.state === 'skipped'
        ? []
        : mismatch(test, test.meta.failsWith, test.meta.suiteFailsWith ? ['passed', 'skipped'] : ['passed']),
    ),
    ...run.files
      .flatMap(({ suites }) => suites)
      .filter(({ isSkipped }) => !filtered || !isSkipped)
      .flatMap((suite) => mismatch(suite, suite.meta.suiteFailsWith)),
    ...[...run.errors, ...run.files.flatMap(({ errors }) => errors)].map(({ message }) => message),
  ]
  expect(wrong).toEqual([])
  const ran = run.tests.filter(({ state }) => state !== 'skipped')
  expect(ran.length, run.output).toBeGreaterThan(0)
  const addsUp = ({ wall, compile, run: runTime } = {}) => runTime >= 0 && Math.abs(compile + runTime - wall) < 0.01
  expect(stock ? [] : ran.filter(({ meta }) => !addsUp(meta.compileClock))).toEqual([])
  return run
}

/** Runs the named files of fixtures/cases in a real Vitest. */
export async function runCases(names, { args, env, copy = [], ...settings } = {}) {
  const project = makeProject({ copy: [...names.map((name) => `cases/${name}.test.js`), ...copy], ...settings })
  const run = await project.run(
    args?.includes('--fileParallelism') ? args : ['--no-file-parallelism', ...(args ?? [])],
    env,
  )
  if (settings.filtered) {
    // A case that has been renamed must not drop out of a pattern unnoticed.
    const ran = run.tests
      .filter(({ state }) => state !== 'skipped')
      .map(({ fullName }) => fullName.replaceAll(' > ', ' '))
    const alternatives = args[args.indexOf('-t') + 1].split(/\|(?![^(]*\))/)
    expect(
      alternatives.filter((pattern) => !ran.some((name) => new RegExp(pattern).test(name))),
      run.output,
    ).toEqual([])
  }
  return expectVerdicts(run, settings)
}
