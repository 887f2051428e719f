import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { chromium } from 'playwright'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { launchOptions } from '../../fixtures/support/machine.js'
import { hasGpu, makeProject } from '../support/cases.js'
import { Project, ROOT } from '../support/project.js'

const MARKUP = '</script><img src=x onerror=alert(1)> | *a* `b` [c](http://d) @e'
const SOURCE = `import { expect, test } from 'vitest'
import { compile } from 'vitest-compile-clock/core'
import { spin } from './support/time.js'
const markup = ${JSON.stringify(MARKUP)}
test(markup, () => compile({ label: markup, source: markup + '\\n<!-- $&' }, () => spin(300)))
test('fails', () => expect.unreachable())`
const outputFile = { markdown: 'out/report.md', html: 'out/report.html' }

const project = new Project({
  copy: ['baseline'],
  files: { 'a.test.js': SOURCE, 'summary.md': 'earlier\n' },
  options: { baseline: { times: false }, keepSources: true, outputFile },
})
beforeAll(async () => {
  await project.run(['--update'])
  const env = { VITE_FAULT: 'blur cache', GITHUB_STEP_SUMMARY: project.path('summary.md') }
  await project.run(['--reporter=github-actions'], env)
})
afterAll(() => project.remove())

describe('Markdown', () => {
  test('starts with what changed, and is added to the job summary', () => {
    const text = project.read('out/report.md')
    expect(text).toMatch(
      /^## Compile clock\n\n### Over the baseline\n[^#]*blur.test.js<\/code> \| compiles \| 2 \| 3 \|/,
    )
    expect(text).toMatch(/### Recompiles[^]*### Costliest compiles[^]*### Slowest tests[^]*testTimeout: \d+ is enough/)
    expect(project.read('summary.md')).toMatch(/^earlier\n/)
    expect(project.read('summary.md')).toContain(text)
  })

  test('says that a failed test was not judged', () => {
    expect(project.read('out/report.md')).toContain('The baseline did not judge 1 test that failed.')
  })

  test("keeps users' text as text", () => {
    const cells = Array.from(project.read('out/report.md').matchAll(/<code>(.*?)<\/code>/g), ([, cell]) => cell)
    expect(cells.join()).not.toMatch(/[<|*`[\]@]|:\/\/|&#64;\w/)
    expect(
      cells.map((cell) =>
        cell.replace('&#64;&#8203;', '@').replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code)),
      ),
    ).toContain(MARKUP)
  })
})

describe.runIf(hasGpu)('HTML', () => {
  async function open(path, options) {
    const browser = await chromium.launch(launchOptions())
    onTestFinished(() => browser.close())
    const page = await browser.newPage({ offline: true, ...options })
    const events = []
    for (const event of ['pageerror', 'dialog', 'request', 'console']) page.on(event, () => events.push(event))
    await page.goto(pathToFileURL(path).href)
    const section = (name) => page.locator('section', { has: page.getByRole('heading', { name, exact: true }) })
    const firstCells = (name) => section(name).locator('td:first-child').allTextContents()
    return { page, events, section, firstCells }
  }

  test('sorts, filters and unfolds by keyboard, with no request and no markup from a name', async () => {
    const { page, events, section, firstCells } = await open(project.path('out/report.html'))
    expect(await section('Against the baseline').locator('tbody tr').first().innerText()).toMatch(
      /blur.test.js\s+compiles\s+2\s+3/,
    )
    expect((await firstCells('Tests'))[0]).toBe(`a.test.js > ${MARKUP}`)

    await section('Tests').getByLabel('Filter').focus()
    await page.keyboard.type('SHARPEN')
    for (const key of ['Tab', 'Enter', 'Enter']) await page.keyboard.press(key)
    expect(await firstCells('Tests')).toEqual(
      ['small again', 'small', 'large'].map((name) => `baseline/sharpen.test.js > sharpen ${name}`),
    )

    await section('Compiles').locator('summary').first().press('Enter')
    expect(await section('Compiles').locator('pre').textContent()).toBe(`${MARKUP}\n<!-- $&`)
    await section('Timelines').locator('summary').first().press('Enter')
    expect(await section('Timelines').locator('.lane .compile').textContent()).toBe(MARKUP)
    expect([await page.locator('img').count(), events]).toEqual([0, ['request']])
  })

  test('follows the colour scheme', async () => {
    const { page } = await open(project.path('out/report.html'), { colorScheme: 'dark' })
    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor')
    const dark = await background()
    await page.emulateMedia({ colorScheme: 'light' })
    expect([dark, await background()]).toEqual(['rgb(23, 23, 28)', 'rgb(255, 255, 255)'])
  })

  test('draws a large suite a page at a time, and filters all of it', async () => {
    const source = "import { test } from 'vitest'\nfor (let i = 0; i < 2000; i++) test('test ' + i, () => {})"
    const large = makeProject({ files: { 'a.test.js': source }, options: { outputFile } })
    await large.vitest(['run'])
    const { section, firstCells } = await open(large.path('out/report.html'))
    expect(await firstCells('Tests')).toHaveLength(100)
    await section('Tests').getByRole('button', { name: 'Show more' }).press('Enter')
    expect(await firstCells('Tests')).toHaveLength(600)
    await section('Tests').getByLabel('Filter').fill('test 1999')
    expect(await firstCells('Tests')).toEqual(['a.test.js > test 1999'])
    expect(large.read('out/report.md').length).toBeLessThan(2000)
  })
})

test("none of the HTML report's code is in a bundle that a test worker loads", () => {
  const bundles = readdirSync(join(ROOT, 'dist')).filter((name) => /\.c?js$/.test(name))
  expect(bundles.filter((name) => readFileSync(join(ROOT, 'dist', name), 'utf8').includes('Show more'))).toEqual([
    'plugin.js',
  ])
})
