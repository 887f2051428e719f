// The code under test sees no difference: seeded programs give the same with the plugin as without it.
import { expect, test } from 'vitest'
import { GENERATORS } from '../../fixtures/differential/generators.js'
import { BESIDE_TESTS } from '../../plugin/util/patch-table.ts'
import { hasGpu, makeProject } from '../support/cases.js'

/** A longer search: `SEED=7 ROUNDS=20 npm test -- differential`. */
const { SEED = 0, ROUNDS = 2 } = process.env

const PACKAGES = {
  'node_modules/required/package.json': '{ "main": "index.js" }',
  'node_modules/required/index.js': 'exports.importLater = (path) => import(path)',
  'node_modules/required/throws.js': 'throw new Error("thrown")',
  'node_modules/imported/package.json': '{ "type": "module", "main": "index.js" }',
  'node_modules/imported/index.js': 'export const value = await 1',
}

test('every patch has a generator of programs', () => {
  const covered = new Set(Object.values(GENERATORS).flatMap(({ parts }) => parts))
  expect([...covered].toSorted()).toEqual(Object.keys(BESIDE_TESTS).toSorted())
})

test('values, errors, listeners, calls of spies, open handles and what is collected all agree', async () => {
  const provide = (more) => JSON.stringify({ seed: Number(SEED), rounds: Number(ROUNDS), ...more })
  const places = [
    `{ name: 'forks', execArgv: ['--expose-gc'], provide: ${provide({ isFork: true, hasGpu })} }`,
    `{ name: 'vmForks', pool: 'vmForks', execArgv: ['--expose-gc'], provide: ${provide()} }`,
    ...(hasGpu
      ? [`{ name: 'page', browser: await browserConfig(['--js-flags=--expose-gc']), provide: ${provide({ hasGpu })} }`]
      : []),
  ]
  const projects = `{ projects: [${places.map((place) => `{ extends: true, test: ${place} }`)}] }`
  async function observe(stock) {
    const project = makeProject({ copy: ['differential'], files: PACKAGES, test: projects, stock })
    const { code, output, tests } = await project.run()
    expect(code, output).toBe(0)
    const text = JSON.stringify(
      Object.fromEntries(tests.map(({ project: name, fullName, meta }) => [`${name} ${fullName}`, meta.saw])),
    )
    return JSON.parse(text.replaceAll(project.root, ''))
  }
  const [stock, watched] = await Promise.all([true, false].map(observe))
  expect(Object.keys(stock).length).toBeGreaterThan(Object.keys(GENERATORS).length)
  for (const name of Object.keys(stock)) expect.soft(watched[name], name).toEqual(stock[name])
})
