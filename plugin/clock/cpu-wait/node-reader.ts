import type { Worker } from 'node:worker_threads'
import type { CpuReader } from './reader.js'

/** A reader in Node, which must be told what the test starts. */
export interface NodeReader extends CpuReader {
  /** The plugin's own timer has fired. `advance` takes a reading. */
  tick(advance: () => void): void
  /** It is called before a child process starts. */
  followChildren(): void
  followWorker(worker: Worker): void
  /** The threads that have started since the last reading work for the test, as a GPU driver's do. */
  adoptNewThreads(): void
  close(): void
}
