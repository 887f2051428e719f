import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { expect, test } from 'vitest'
import { isRelay } from '../../plugin/host/cpu/renderers.ts'

test.runIf(process.platform === 'linux').for([
  ['/usr/lib/chromium/chromium', 'x'.repeat(3000), true],
  ['/usr/lib/chromium/chromium', '--type=utility --utility-sub-type=network.mojom.NetworkService', true],
  ['/usr/lib/chromium/chromium', '--type=gpu-process', false],
  ['/home/chromium/server', 'chrome', false],
])("case %#: whether a page's requests pass through %s", async ([argv0, flags, wanted], { onTestFinished }) => {
  const child = spawn('sh', ['-c', 'echo; read line', flags], { argv0 })
  onTestFinished(() => child.kill())
  await once(child.stdout, 'data')
  expect(isRelay(child.pid)).toBe(wanted)
})
