import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { makeProject } from '../support/cases.js'
import { expectTypesHold } from '../support/type-check.js'

const consumer = readFileSync(new URL('consumer.ts', import.meta.url), 'utf8')

test.for([
  { module: 'nodenext' },
  { module: 'preserve', moduleResolution: 'bundler', experimentalDecorators: true, exactOptionalPropertyTypes: true },
])('a strict consumer compiles with %j', (options) =>
  expectTypesHold(makeProject({ files: { 'consumer.ts': consumer } }), ['consumer.ts'], options),
)

test.for(['vitest-compile-clock', 'vitest-compile-clock/plugin'])(
  'importing %s first and alone brings the matchers and meta',
  (entry) => {
    const source = `import '${entry}'\nimport { expect, test } from 'vitest'\ntest('a', { meta: { runBudget: 1 } }, () => expect(() => {}).toCompile())`
    return expectTypesHold(makeProject({ files: { 'a.ts': source } }), ['a.ts'])
  },
)

test('the entries export what is documented, and no more', async () => {
  const names = async (file) =>
    Object.keys(await import(`../../dist/${file}.js`))
      .toSorted()
      .join(' ')
  expect(await names('plugin')).toBe('compileClock')
  expect(await names('index')).toBe('currentTiming expectWithin precompile')
  expect(await names('core')).toBe(
    'Stopwatch Timer compile getGlobalTimer installSources instrument onCompile recordCompiles resetGlobalTimer setGlobalTimer startCompile timed timedScope toChromeTrace',
  )
})
