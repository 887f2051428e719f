/** Tells when the JS thread was free. It runs only while a background span is open. */
export interface Meter {
  start(): void
  stop(): void
  /** The free ms in the slice that ends now. */
  free(from: number, to: number): number
  /** Slows a loop that turns with nothing to do, as `start` does, until the function returned is called. */
  calm?(): () => void
}

/** `tick` books the time so far; a meter calls it whenever the thread's state changes. */
export type CreateMeter = (tick: () => void) => Meter
