// How long the HTML report of a large suite takes to open.
import { pathToFileURL } from 'node:url'
import { chromium } from 'playwright'
import { launchOptions } from '../../fixtures/support/machine.js'
import { Project } from '../support/project.js'
import { median, mustPass, printTable } from './tools.js'

const SOURCE = `import { test } from 'vitest'
import { compile } from 'vitest-compile-clock/core'
for (let i = 0; i < 2000; i++) test('test ' + i, () => compile('kernel ' + i, () => {}))`

export async function measureHtml({ lines, rounds }) {
  const files = Object.fromEntries(Array.from({ length: 10 }, (_, index) => [`${index}.test.js`, SOURCE]))
  const project = new Project({ files, line: lines.at(-1), options: { outputFile: { html: 'report.html' } } })
  const browser = await chromium.launch(launchOptions())
  try {
    mustPass(await project.vitest(['run', '--reporter=minimal']))
    const times = []
    while (times.length < rounds) {
      const page = await browser.newPage()
      await page.goto(pathToFileURL(project.path('report.html')).href)
      await page.getByText('100 of 20000').first().waitFor()
      times.push(await page.evaluate('new Promise(requestAnimationFrame).then(() => performance.now())'))
      await page.close()
    }
    const megabytes = (project.read('report.html').length / 1e6).toFixed(1)
    printTable('The HTML report', ['tests', 'MB', 'ms to open'], [['20,000', megabytes, Math.round(median(times))]])
  } finally {
    await browser.close()
    project.remove()
  }
}
