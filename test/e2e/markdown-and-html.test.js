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
test('fails', () => expect.unreachable())
test.skip('skipped', () => {})
test('warned', { meta: { runBudget: 10 } }, () => spin(50))
test('past the cap', () => { for (let i = 0; i < 300; i++) compile('tiny', () => i) })`
const outputFile = { markdown: 'out/report.md', html: 'out/report.html' }

const project = new Project({
  copy: ['baseline'],
  files: {
    'a.test.js': SOURCE,
    'broken.test.js': 'import "./missing.js"',
    'package.json': '{ "name": "kernels", "type": "module" }',
    'summary.md': 'earlier\n',
  },
  options: { baseline: { times: false }, budgets: 'warn', keepSources: true, outputFile },
})
beforeAll(async () => {
  await project.run(['--update'])
  const env = { VITE_FAULT: 'blur cache', GITHUB_STEP_SUMMARY: project.path('summary.md') }
  await project.run(['--reporter=github-actions'], env)
})
afterAll(() => project.remove())

describe('Markdown', () => {
  test('starts with the verdict, has what the terminal has, and is added to the job summary', () => {
    const text = project.read('out/report.md')
    expect(text).toMatch(
      /^## Compile clock\n\n\*\*Failed.\*\* 2 files failed, 9 tests passed, 1 test failed, 1 test skipped.\n\nThe baseline is exceeded/,
    )
    expect(text).toMatch(/blur.test.js<\/code> \| compiles \| 2 \| 3 \| <code>blur at baseline\/kernels.js:\d+: 2 to 3/)
    expect(text).toMatch(
      /### Failed[^]*### Broken budgets[^]*by kind[^]*### Costliest compiles[^]*### Recompiles[^]*testTimeout: \d+ is enough/,
    )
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

  test('opens on the verdict, and has the failures, the warnings and the recompiles', async () => {
    const { page, section, firstCells } = await open(project.path('out/report.html'))
    expect(await page.title()).toMatch(/^Failed: kernels/)
    expect(await page.locator('.verdict').innerText()).toMatch(
      /^Failed. 2 files failed.*\s+The baseline is exceeded[^]*--update/,
    )
    expect([await page.locator('h2').first().innerText(), await firstCells('Failed')]).toEqual([
      'Failed',
      ['broken.test.jsbroken.test.js:1', 'a.test.js > failsa.test.js:6'],
    ])
    expect(await page.locator('main').innerText()).toMatch(/Run on .*20\d\d/)
    expect(await firstCells('Broken budgets that are not enforced')).toEqual(['a.test.js > warned'])
    expect(await section('Tests').innerText()).toMatch(/warned.*\d+\/10ms/)
    await section('Costliest compiles').getByLabel('Filter').fill('recompile')
    expect(await firstCells('Costliest compiles')).toEqual([expect.stringMatching(/^blur/)])

    await section('Over the baseline, not enforced').getByRole('link').first().click()
    expect(await firstCells('Costliest compiles')).toEqual([
      expect.stringMatching(/^blur/),
      expect.stringMatching(/^blur/),
    ])
    await page.goBack()
    await expect.poll(() => section('Costliest compiles').getByLabel('Filter').inputValue()).toBe('')
  })

  test('says so where there is no baseline', async () => {
    const bare = makeProject({ copy: ['baseline'], options: { baseline: true, outputFile } })
    await bare.run(['blur'])
    const { page } = await open(bare.path('out/report.html'))
    expect(await page.locator('.verdict').innerText()).toMatch(
      /^Failed. 3 tests passed.\s+There is no baseline.*--update/,
    )
  })

  test('sorts, filters and unfolds by keyboard, with no request and no markup from a name', async () => {
    const { page, events, section, firstCells } = await open(project.path('out/report.html'))
    for (const direction of ['descending', 'ascending']) {
      await section('Tests').getByRole('button', { name: /^run/ }).click()
      expect((await firstCells('Tests')).at(-1), direction).toBe('a.test.js > skipped')
    }
    await section('Tests').getByLabel('Filter').focus()
    await page.keyboard.type(' passed  SHARPEN ')
    for (const key of ['Tab', 'Enter', 'Enter']) await page.keyboard.press(key)
    expect(await firstCells('Tests')).toEqual(
      ['small again', 'small', 'large'].map((name) => `baseline/sharpen.test.js > sharpen ${name}`),
    )

    const compiles = section('Costliest compiles')
    await compiles.locator('summary').first().press('Enter')
    await compiles.getByRole('button', { name: /^time/ }).click()
    await compiles.getByLabel('Filter').fill('script')
    expect(await compiles.locator('details[open] pre').textContent()).toBe(`${MARKUP}\n<!-- $&`)

    const timelines = section('Timelines')
    await timelines.locator('summary').first().press('Enter')
    await timelines.locator('.lane .compile').first().focus()
    expect(await page.locator(':focus').getAttribute('aria-label')).toMatch(
      /^<\/script>.*: \S+ from \S+, in <\/script>/,
    )
    expect(await timelines.innerText()).toMatch('100 quicker spans omitted')
    expect(await timelines.locator('.axis .lane span').count()).toBeGreaterThan(1)
    expect([await page.locator('img').count(), events]).toEqual([0, ['request']])
  })

  test('can be read on a phone', async () => {
    const { page, section } = await open(project.path('out/report.html'), { viewport: { width: 390, height: 800 } })
    for (const name of ['Costliest compiles', 'Timelines']) await section(name).locator('summary').first().click()
    const widths = [section('Tests').locator('td').first(), page.locator('pre').first(), page.locator('.lane').first()]
    for (const locator of widths) expect((await locator.boundingBox()).width).toBeGreaterThan(300)
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390)
  })

  test('marks failures and recompiles in a timeline, and fits a small laptop', async () => {
    const { page, section } = await open(project.path('out/report.html'), { viewport: { width: 960, height: 800 } })
    for (const summary of await section('Timelines').locator('summary').all()) await summary.click()
    for (const mark of ['failed', 'recompile']) await page.locator(`.lane .${mark}-bar`).first().waitFor()
    expect(await section('Timelines').locator('.key').first().innerText()).toBe('test')
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(960)
  })

  test('follows the colour scheme', async () => {
    const { page } = await open(project.path('out/report.html'), { colorScheme: 'dark' })
    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor')
    const dark = await background()
    await page.emulateMedia({ colorScheme: 'light' })
    expect([dark, await background()]).toEqual(['rgb(23, 23, 28)', 'rgb(255, 255, 255)'])
  })

  test('draws a large suite a page at a time, and filters all of it', async () => {
    const source =
      "import { test } from 'vitest'\nfor (let i = 0; i < 550; i++) test('test ' + i, () => i === 400 && new Promise(() => {}), i === 400 ? 20 : 60_000)"
    const large = makeProject({ files: { 'a.test.js': source }, options: { outputFile } })
    await large.vitest(['run'])
    const { page, section, firstCells } = await open(large.path('out/report.html'))
    expect(await firstCells('Tests')).toHaveLength(100)
    await section('Tests').getByRole('button', { name: 'Show more' }).press('Enter')
    expect(await firstCells('Tests')).toHaveLength(550)
    expect(await page.locator('tr:focus').count()).toBe(1)
    await section('Tests').getByLabel('Filter').fill('test 549')
    expect(await firstCells('Tests')).toEqual(['a.test.js > test 549'])
    expect(await section('Tests').getByRole('status').innerText()).toBe('1 of 550')
    await section('Tests').getByLabel('Filter').fill('test 1')
    expect((await firstCells('Tests'))[0]).toBe('a.test.js > test 1')
    await section('Tests').getByRole('button', { name: 'test' }).click()
    expect((await firstCells('Tests')).slice(1, 4)).toEqual([10, 11, 12].map((number) => `a.test.js > test ${number}`))
    await section('Timelines').locator('summary').click()
    await section('Timelines').locator('.lane .failed-bar').waitFor()
    expect(await section('Timelines').innerText()).toMatch(/takes a moment[^]*100 of 550 lines/)
    expect(await page.evaluate('document.documentElement.scrollWidth <= innerWidth')).toBe(true)
    await section('Tests').getByLabel('Filter').fill('0ms')
    expect(await firstCells('Tests')).toEqual([])
    expect(await section('Slowest tests by run time').locator('th button').count()).toBe(0)
    expect(large.read('out/report.md').length).toBeLessThan(3000)
  })
})

test("none of the HTML report's code is in a bundle that a test worker loads", () => {
  const bundles = readdirSync(join(ROOT, 'dist')).filter((name) => /\.c?js$/.test(name))
  expect(bundles.filter((name) => readFileSync(join(ROOT, 'dist', name), 'utf8').includes('Show more'))).toEqual([
    'report-page.js',
  ])
})
