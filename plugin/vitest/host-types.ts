import type { TestProject, Vitest } from 'vitest/node'

/** What differs between Vitest versions in the host. The worker's side is a subclass of `Timeouts`. */
export interface HostAdapter {
  major: number
  versions: RegExp
  /** It must run in a test page before Vitest's own scripts. */
  pageScript?: string
  /** Gives a script that runs in a test page once Vitest's config is there. */
  letBrowserCache?(setupFile: string): string
  /** With no `outputFile`, its JSON and JUnit reporters write to stdout. */
  printsMachineTextByDefault?: boolean
  runsNoTests?(vitest: Vitest): boolean
  /** The project's tests are benchmarks, which repeat their work for as long as they need. */
  holdsBenchmarks?(project: TestProject): boolean
  prepareWorkers?(project: TestProject, dist: string): void
}
