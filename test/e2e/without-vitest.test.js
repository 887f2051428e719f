// /core in a plain page, a Worker and a bare vm context.
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { runInNewContext } from 'node:vm'
import { chromium } from 'playwright'
import { expect, onTestFinished, test } from 'vitest'
import { launchOptions } from '../../fixtures/support/machine.js'
import { hasGpu } from '../support/cases.js'
import { ROOT } from '../support/project.js'

const PROBE = `import { installSources, recordCompiles } from '/dist/core.js'
import { wasmModule } from '/fixtures/support/wasm.js'
import { fragmentShader, getContext, link } from '/fixtures/support/webgl.js'
import { computeDescriptor, computeShader, getDevice } from '/fixtures/support/webgpu.js'
export default async function probe() {
  const device = await getDevice()
  const kinds = async () => (await recordCompiles(async () => {
    await WebAssembly.compile(wasmModule(1))
    link(getContext(), fragmentShader(1))
    device.createComputePipeline(computeDescriptor(device, computeShader(1)))
  })).spans.filter((span) => span.fingerprint && span.end >= span.start && span.site).map((span) => span.kind)
  const sources = installSources()
  const installed = await kinds()
  sources.dispose()
  return [installed, await kinds()]
}`
const PAGES = {
  '/probe.js': PROBE,
  '/worker.js': "import probe from '/probe.js'\nprobe().then(postMessage, (error) => postMessage(String(error)))",
}

test.runIf(hasGpu)('installSources works, and can be undone, in a page and in a Worker', async () => {
  const server = createServer(({ url }, response) => {
    const isScript = url.endsWith('.js')
    response.setHeader('content-type', isScript ? 'text/javascript' : 'text/html')
    response.end(isScript ? (PAGES[url] ?? readFileSync(join(ROOT, url))) : '')
  })
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
  const browser = await chromium.launch(launchOptions())
  onTestFinished(() => browser.close().then(() => void server.close()))
  const page = await browser.newPage()
  await page.goto(`http://127.0.0.1:${server.address().port}/`)

  const wanted = [['wasm', 'webgl', 'webgpu'], []]
  expect(await page.evaluate("import('/probe.js').then((module) => module.default())")).toEqual(wanted)
  expect(
    await page.evaluate(
      "new Promise((done) => (new Worker('/worker.js', { type: 'module' }).onmessage = ({ data }) => done(data)))",
    ),
  ).toEqual(wanted)
})

test('/core runs in a vm context that has only a clock', () => {
  const script = readFileSync(join(ROOT, 'dist/core.js'), 'utf8').replace(/export\s*\{[^}]*\};?\s*$/, ';')

  const use =
    'const watch = new Stopwatch().start(); startCompile("a").dispose(); JSON.stringify([watch.compile > 0, compile("b", () => 42)])'
  expect(runInNewContext(`${script}{ ${use} }`, { performance })).toBe('[true,42]')
})
