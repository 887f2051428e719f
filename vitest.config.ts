import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    // A line for each test, so that a long run shows that it is alive.
    reporters: ['verbose'],
    globalSetup: 'test/support/global-setup.js',
    // The end-to-end tests measure real time, so they must not compete for the cores.
    fileParallelism: false,
    projects: [
      {
        test: {
          name: 'unit',
          include: ['test/unit/*.test.js'],
          setupFiles: 'test/support/fake-clock.js',
          testTimeout: 60_000,
        },
      },
      { test: { name: 'e2e', include: ['test/{e2e,types}/*.test.js'], testTimeout: 600_000, hookTimeout: 600_000 } },
    ],
  },
})
