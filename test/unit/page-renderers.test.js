import { spawn } from 'node:child_process'
import { EventEmitter, once } from 'node:events'
import { expect, test, vi } from 'vitest'
import { LinuxPages } from '../../plugin/cpu/host/linux-pages.ts'

test.runIf(process.platform === 'linux')(
  "a page whose renderer was not found at first has that renderer's wait within the same file",
  async ({ onTestFinished }) => {
    const renderer = spawn('sh', ['-c', 'echo; read line', '--type=renderer'])
    onTestFinished(() => renderer.kill())
    await once(renderer.stdout, 'data')
    const period = { from: 0, to: 100 }
    const threads = [{ ...period, pid: renderer.pid, thread: String(renderer.pid), cpu: 20, wait: 80 }]
    const sampler = new EventEmitter()
    const sample = (wasAskedFor) => sampler.emit('message', { threads, machine: period, wasAskedFor })
    Object.assign(sampler, { unref() {}, postMessage: () => sample(true) })

    const send = vi.fn().mockResolvedValueOnce(undefined)
    send.mockResolvedValue({ metrics: [{ name: 'ProcessTime', value: 0 }] })
    const pages = [{ send }, undefined].map((each, at) => ({ session: `session ${at}`, devTools: async () => each }))
    let team
    const feed = new LinuxPages(
      sampler,
      () => pages.length,
      (_, teamOf) => (team = teamOf(pages[0])),
      () => pages,
    )
    for (const page of pages) feed.follow(page)
    sample(true)
    expect(team).toMatchObject([{ wait: 0 }])

    await vi.waitFor(() => {
      sample(false)
      expect(team).toMatchObject([{ wait: 80 }])
    }, 10_000)
  },
)
