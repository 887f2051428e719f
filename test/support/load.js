import { spawn } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

/** It spins while the file LOAD_SWITCH exists, and ends by itself after ten minutes at most. */
const SPINNER = `for (const end = Date.now() + 600_000; Date.now() < end; ) {
  if (fs.existsSync(process.env.LOAD_SWITCH)) for (const until = Date.now() + 100; Date.now() < until; );
  else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10)
}`

/** For the nested Vitest to call. It would take many times as long to start if the load were there already. */
export function switchLoad(isOn) {
  const { LOAD_SWITCH } = process.env
  if (LOAD_SWITCH && isOn) writeFileSync(LOAD_SWITCH, '')
  else if (LOAD_SWITCH) rmSync(LOAD_SWITCH, { force: true })
}

/** Runs `work` beside `count` processes that spin when switched on. They are detached, as Linux shares the cores out by session first. */
export async function underLoad(count, work) {
  const folder = mkdtempSync(join(tmpdir(), 'load-'))
  process.env.LOAD_SWITCH = join(folder, 'on')
  const spinners = Array.from({ length: count }, () =>
    spawn(process.execPath, ['-e', SPINNER], { stdio: 'ignore', detached: true }),
  )
  function stop() {
    for (const spinner of spinners) spinner.kill()
    delete process.env.LOAD_SWITCH
    rmSync(folder, { recursive: true })
  }
  // Ctrl+C does not reach a detached process.
  const interrupt = () => (stop(), process.exit(130))
  process.once('SIGINT', interrupt)
  try {
    return await work()
  } finally {
    process.off('SIGINT', interrupt)
    stop()
  }
}
