import { spawn } from 'node:child_process'

/** They end by themselves after ten minutes at most. */
const SPIN = 'for (const end = Date.now() + 600_000; Date.now() < end; );'

/** Runs `work` while `count` other processes spin. Each is detached, as Linux shares the cores out by session first. */
export async function underLoad(count, work) {
  const spinners = Array.from({ length: count }, () =>
    spawn(process.execPath, ['-e', SPIN], { stdio: 'ignore', detached: true }),
  )
  const stop = () => spinners.forEach((spinner) => spinner.kill())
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
