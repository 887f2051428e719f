// Work that has been handed to a GPU and may not be done. Sources report it; budgets wait for it.

export interface GpuWork {
  /** The mark that was current when work was last added. */
  mark: number
  /** The work is compiles that a browser's GPU process has yet to get through, and not kernels or draws. */
  readonly compiles?: boolean
  /** Resolves when the work so far is done. An implementation must hold its device or context weakly. */
  finish(): Promise<unknown> | undefined
}

export type GpuWorkKind = 'all' | 'compiles'

export class GpuWorkList {
  #mark = 1
  readonly #unfinished = new Set<GpuWork>()

  /** Called for every submit and draw, so it does next to nothing. */
  add(work: GpuWork): void {
    if (work.mark === this.#mark) return
    work.mark = this.#mark
    this.#unfinished.add(work)
  }

  /** Returns a mark that tells the work added from now on from earlier work. */
  mark(): number {
    return ++this.#mark
  }

  /** Waits for every device and context that was given such work since `mark`. Undefined if there is none. */
  finish(what: GpuWorkKind, mark = 0): Promise<unknown> | undefined {
    if (!this.#unfinished.size) return undefined
    const waiting = [...this.#unfinished].filter((work) => work.mark >= mark && (what === 'all' || work.compiles))
    this.mark()
    return waiting.length ? Promise.all(waiting.map((work) => this.#finishOne(work))) : undefined
  }

  async #finishOne(work: GpuWork): Promise<void> {
    const { mark } = work
    // A lost device has no work left.
    await work.finish()?.catch(() => {})
    if (work.mark === mark) this.#unfinished.delete(work)
  }
}
