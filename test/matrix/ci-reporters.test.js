import { SaxesParser } from 'saxes'
import { expect, test } from 'vitest'
import { makeProject } from '../support/cases.js'

/** Throws unless `xml` is well-formed. */
function propertiesByTest(xml) {
  const tests = new Map()
  let properties
  const parser = new SaxesParser()
  parser.on('opentag', ({ name, attributes }) => {
    if (name === 'testcase') tests.set(attributes.name, (properties = {}))
    if (name === 'property') properties[attributes.name] = Number(attributes.value)
  })
  parser.write(xml).close()
  return tests
}

test('JUnit gets the split as properties, and the terminal does not', async () => {
  const project = makeProject({ copy: ['reports'] })
  const { stdout } = await project.vitest([
    'run',
    '--reporter=junit',
    '--reporter=verbose',
    '--outputFile.junit=junit.xml',
  ])
  const tests = propertiesByTest(project.read('junit.xml'))
  expect(tests.get('saved')['compileClock.compile']).toBeGreaterThan(690)
  expect(tests.get('twice')['compileClock.count']).toBe(2)
  expect(tests.get('suite > over budget')['compileClock.budget.limit']).toBe(10)
  expect(stdout).not.toMatch('compileClock.')
})

test('JUnit on stdout stays XML', async () => {
  const { stdout } = await makeProject({
    copy: ['reports'],
    test: { reporters: [['junit', { stdout: true }]] },
  }).vitest(['run', 'odd'])
  expect(propertiesByTest(stdout).size).toBe(3)
})

test('JSON on stdout stays JSON, and has the split', async () => {
  const { stdout } = await makeProject({ copy: ['reports'], test: { reporters: [['json', { stdout: true }]] } }).vitest(
    ['run', 'odd'],
  )
  expect(JSON.parse(stdout).testResults[0].assertionResults.map(({ meta }) => meta.compileClock.count)).toEqual([
    1, 1, 1000,
  ])
})

test('TAP on stdout stays TAP', async () => {
  const { stdout } = await makeProject({ copy: ['reports'] }).vitest(['run', 'odd', '--reporter=tap-flat'])
  expect(
    stdout
      .trim()
      .split('\n')
      .map((line) => line.slice(0, 4)),
  ).toEqual(['TAP ', '1..3', 'ok 1', 'ok 2', 'ok 3'])
})

test("github-actions points a budget failure at the user's line, and takes no command from a label", async () => {
  const source = `import { expect, test } from 'vitest'
import { expectWithin } from 'vitest-compile-clock'
import { spin } from './support/time.js'
test('body', () => {
  expectWithin(1)
  spin(9)
})
test('block', async () => {
  await expectWithin(1, () => spin(9))
})
test('matcher', async () => {
  await expect(() => spin(9)).expectWithin(1)
})
test('meta', { meta: { runBudget: 1 } }, () => spin(9))`
  const project = makeProject({ copy: ['reports/odd-names.test.js'], files: { 'a.test.js': source } })
  const { stdout } = await project.vitest(['run', '--reporter=github-actions', '--reporter=default'])
  const commands = stdout.split('\n').filter((line) => line.trim().startsWith('::'))
  expect(commands.map((line) => /a\.test\.js,.*line=(\d+).*over the budget/.exec(line)?.[1])).toEqual([
    '5',
    '9',
    '12',
    '14',
  ])
})
