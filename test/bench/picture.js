// Makes the README's picture of the HTML report, from a real run of a small suite.
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { chromium } from 'playwright'
import { launchOptions } from '../../fixtures/support/machine.js'
import { prepareLine, Project, ROOT } from '../support/project.js'

const SOURCE = `import { test } from 'vitest'
import { expectWithin } from 'vitest-compile-clock'
import { computeDescriptor, computeShader, dispatch, getDevice } from './support/webgpu.js'
const device = await getDevice()
const build = (label, size) => device.createComputePipeline({ ...computeDescriptor(device, computeShader(size)), label })
const locked = new Promise(() => {})
let blur
test('blurs, cold', { timeout: 300 }, () => dispatch(device, (blur = build('blur', 150)))())
test('blurs, warm', () => (expectWithin(200), dispatch(device, blur)()))
test('sharpens', () => dispatch(device, build('sharpen', 60))())
test('saves the image', { timeout: 300 }, async () => {
  await locked
})`

prepareLine()
const files = { 'filters.test.js': SOURCE, 'package.json': '{ "name": "filters", "type": "module" }' }
const project = new Project({ files, options: { outputFile: { html: 'report.html' } } })
const browser = await chromium.launch(launchOptions())
try {
  await project.run()
  const page = await browser.newPage({ viewport: { width: Number(process.argv[2] ?? 1150), height: 900 } })
  await page.goto(pathToFileURL(project.path('report.html')).href)
  await page.locator('#timelines summary').click()
  await page.locator('#timelines .lane').first().waitFor()
  await page.screenshot({ path: process.argv[3] ?? join(ROOT, 'docs/report.png'), fullPage: true })
} finally {
  await browser.close()
  project.remove()
}
