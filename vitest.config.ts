import { defineConfig } from 'vitest/config'

let order = 0

/** The projects run one after the other, and `maxWorkers` of a project's files run side by side. */
function nested(name: string, include: string[], maxWorkers: number, exclude: string[] = []) {
  const limits = { testTimeout: 600_000, hookTimeout: 600_000 }
  return { test: { name, include, exclude, maxWorkers, ...limits, sequence: { groupOrder: ++order } } }
}

/** These load the machine, or time what the plugin cannot excuse on a busy one. So each has the cores to itself. */
const ALONE = {
  e2e: 'test/e2e/{busy-machine,cases}.test.js',
  matrix: 'test/matrix/{busy-machine,eager,examples,gpu-process,sources,traced-wasm,windows}.test.js',
}

export default defineConfig({
  test: {
    // A line for each test, so that a long run shows that it is alive.
    reporters: ['verbose'],
    globalSetup: 'test/support/global-setup.js',
    projects: [
      {
        test: {
          name: 'unit',
          include: ['test/unit/*.test.js'],
          setupFiles: ['test/support/fake-clock.js', 'test/support/fatal-hooks.js'],
          testTimeout: 60_000,
          maxWorkers: 2,
        },
      },
      nested('e2e', ['test/{e2e,types}/*.test.js'], 2, [ALONE.e2e]),
      nested('e2e-alone', [ALONE.e2e], 1),
      nested('matrix', ['test/matrix/*.test.js'], 2, [ALONE.matrix]),
      nested('matrix-alone', [ALONE.matrix], 1),
    ],
  },
})
