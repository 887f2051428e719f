import { defineConfig } from 'vitest/config'

/** These load the machine, or time what the plugin cannot excuse on a busy one. So each has the cores to itself. */
const ALONE =
  'test/e2e/{baseline-breaches,blocked,busy-machine,diagnosis,eager,examples,gpu-process,runtimes,sources,traced-wasm,transparency,windows}.test.js'
const endToEnd = { testTimeout: 600_000, hookTimeout: 600_000 }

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
          setupFiles: 'test/support/fake-clock.js',
          testTimeout: 60_000,
          maxWorkers: 2,
        },
      },
      {
        test: {
          name: 'e2e',
          include: ['test/{e2e,types}/*.test.js'],
          exclude: [ALONE],
          ...endToEnd,
          maxWorkers: 2,
          sequence: { groupOrder: 1 },
        },
      },
      { test: { name: 'e2e-alone', include: [ALONE], ...endToEnd, maxWorkers: 1, sequence: { groupOrder: 2 } } },
    ],
  },
})
