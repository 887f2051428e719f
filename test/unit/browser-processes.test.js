import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { expect, test } from 'vitest'
import { roleOf } from '../../plugin/host/cpu/renderers.ts'

test.runIf(process.platform === 'linux').for([
  ['/usr/lib/chromium/chromium', 'x'.repeat(3000), 'relay'],
  ['/usr/lib/chromium/chromium', '--type=utility --utility-sub-type=network.mojom.NetworkService', 'relay'],
  ['/usr/lib/chromium/chromium', '--type=gpu-process', undefined],
  ['/usr/lib/chromium/chromium', '--type=renderer', 'renderer'],
  ['/home/chromium/server', 'chrome', undefined],
])('case %#: the role of %s', async ([argv0, flags, wanted], { onTestFinished }) => {
  const child = spawn('sh', ['-c', 'echo; read line', flags], { argv0 })
  onTestFinished(() => child.kill())
  await once(child.stdout, 'data')
  expect(roleOf(child.pid)).toBe(wanted)
})
