// The code samples in the README and docs/.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { makeProject } from '../support/cases.js'
import { ROOT } from '../support/project.js'
import { expectTypesHold } from '../support/type-check.js'

const PAGES = ['README.md', ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`)].filter((page) =>
  page.endsWith('.md'),
)
const read = (page) => readFileSync(join(ROOT, page), 'utf8')
const samples = PAGES.flatMap((page) => Array.from(read(page).matchAll(/^```ts\n([^]*?)^```/gm), ([, code]) => code))

/** Stands for the reader's code. */
const BLUR = `let module: Promise<unknown> | undefined
export async function blur() {
  await (module ??= WebAssembly.compile(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0])))
}`

test('every sample type-checks', async () => {
  const files = Object.fromEntries(samples.map((code, index) => [`sample-${index}.ts`, code]))
  expect(samples.length).toBeGreaterThan(5)
  await expectTypesHold(makeProject({ files: { ...files, 'blur.ts': BLUR } }), Object.keys(files), {
    lib: ['es2022', 'dom'],
    types: ['node'],
  })
})

test("the samples that use the package run, under the README's config", async () => {
  const [config, ...rest] = samples
  const runnable = rest.filter((code) => /from 'vitest-compile-clock(\/core)?'/.test(code))
  const asTest = (code) =>
    code.includes("from 'vitest'") ? code : `${code}\nimport { test } from 'vitest'\ntest('ran to its end', () => {})`
  const files = Object.fromEntries(runnable.map((code, index) => [`sample-${index}.test.ts`, asTest(code)]))
  const project = makeProject({ files: { ...files, 'blur.ts': BLUR, 'vitest.config.mts': config } })
  const run = await project.run(['--config', 'vitest.config.mts'], { COMPILE_CLOCK_BUDGET_SCALE: '10' })
  expect(run.code, run.output).toBe(0)
  expect(run.files.map(({ meta }) => meta.compileClock.count > 0)).toEqual(runnable.map(() => true))
})

test('every link leads to a page and a heading', () => {
  const anchors = (page) =>
    Array.from(read(page).matchAll(/^#+ (.*)/gm), ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = PAGES.flatMap((page) =>
    Array.from(read(page).matchAll(/\]\(([^#)]*)#?([^)]*)\)/g)).filter(([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page
      return !existsSync(join(ROOT, target)) || (anchor && !anchors(target).includes(anchor))
    }),
  )
  expect(broken.map(([link]) => link)).toEqual([])
})
