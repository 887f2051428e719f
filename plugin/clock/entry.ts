/**
 * How a span earns. `blocking` and `foreground` count whole, and `blocking` also holds the thread, so that it stalls
 * bystanders too. `background` counts while the thread is free. `queued` may be waiting for other work, and earns nothing.
 */
export type Mode = 'queued' | 'blocking' | 'foreground' | 'background'

/** The ledger's account of one span. */
export class Entry<S> {
  readonly span: S
  readonly kind: string
  /** The span around it. It must not change while this one is earning. */
  within: Entry<S> | undefined
  mode: Mode = 'queued'
  /** When it began to earn, or else when it was opened. */
  start: number
  /** From then on it credits no one. Undefined until it begins to earn. */
  expiresAt: number | undefined
  /** `Shares` keeps these: whether it earns, its share of the compile time, and the spans that earn inside it. */
  live = false
  ms = 0
  inner = 0
  innerForeground = 0

  constructor(span: S, kind: string, start: number, within?: Entry<S>) {
    this.span = span
    this.kind = kind
    this.start = start
    this.within = within
  }
}
