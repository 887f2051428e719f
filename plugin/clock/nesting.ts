import { type AsyncContext, createAsyncContext } from '../util/async-context.js'
import { afterThisCode, immediates } from '../util/realm.js'

export interface Nested<T> {
  parent: T | undefined
  open: boolean
}

/** Knows which span or timer scope the running code is inside. */
interface Context<T> {
  get(): T | undefined
  /** Calls `fn` inside `item`. */
  run<R>(item: T, fn: () => R): R
  /** Puts the code that follows inside `item`. */
  enter(item: T): void
  /** Call it once an item has closed. */
  leave(): void
}

/**
 * Node's AsyncLocalStorage gives the exact answer. On Node 20 it slows every promise, so it is on only while some item
 * is open.
 */
class NodeContext<T> implements Context<T> {
  readonly #storage: AsyncContext<T>
  #open = 0
  #closing = false

  constructor(storage: AsyncContext<T>) {
    this.#storage = storage
  }

  get(): T | undefined {
    return this.#open ? this.#storage.getStore() : undefined
  }

  run<R>(item: T, fn: () => R): R {
    this.#open++
    return this.#storage.run(item, fn)
  }

  enter(item: T): void {
    this.#open++
    this.#storage.enterWith(item)
  }

  leave(): void {
    if (--this.#open || this.#closing) return
    this.#closing = true
    const close = (): void => {
      this.#closing = false
      if (!this.#open) this.#storage.disable()
    }
    immediates!.setImmediate(close).unref()
  }
}

/**
 * A page has no async context. Within one synchronous call the answer is exact. After an await, the code is taken to be
 * inside the item that was left waiting or, where several were started side by side, inside their parent.
 */
class PageContext<T extends Nested<T>> implements Context<T> {
  #current: T | undefined
  #waiting: T[] | undefined

  get(): T | undefined {
    return this.#current
  }

  run<R>(item: T, fn: () => R): R {
    // Queued before `fn` runs, so that it comes before any continuation of `fn`.
    if (!this.#waiting) afterThisCode(() => this.#descend())
    const waiting = (this.#waiting ??= [])
    const outer = this.#current
    this.#current = item
    try {
      return fn()
    } finally {
      this.#current = outer
      while (waiting.at(-1)?.open === false) waiting.pop()
      waiting.push(item)
    }
  }

  enter(item: T): void {
    this.#current = item
  }

  leave(): void {
    this.#current = nearestOpen(this.#current)
  }

  #descend(): void {
    let candidates = this.#waiting!.filter((item) => item.open)
    this.#waiting = undefined
    let parent = candidates.at(-1)?.parent
    while (candidates.length) {
      const [only, ...others] = candidates.filter((item) => item.parent === parent)
      if (!only || others.length) return
      this.#current = parent = only
      candidates = candidates.filter((item) => item !== only)
    }
  }
}

export function nearestOpen<T extends Nested<T>>(item: T | undefined): T | undefined {
  let open = item
  while (open && !open.open) open = open.parent
  // Shorten the chain, so that thousands of overlapping items are not walked again and again.
  for (let closed = item; closed && closed !== open;) {
    const next: T | undefined = closed.parent
    closed.parent = open
    closed = next
  }
  return open
}

export class Nesting<T extends Nested<T>> {
  #context: Context<T> | undefined

  constructor(mayUseAsyncContext = true) {
    if (!mayUseAsyncContext) this.#context = new PageContext()
  }

  /** The innermost open item around the running code that `accepts` allows. */
  current(accepts: (item: T) => boolean = () => true): T | undefined {
    let item = nearestOpen(this.#context?.get())
    while (item && !accepts(item)) item = nearestOpen(item.parent)
    return item
  }

  /** The context is made when the first item opens, so that loading the package switches nothing on. */
  get context(): Context<T> {
    if (this.#context) return this.#context
    const storage = createAsyncContext<T>()
    return (this.#context = storage ? new NodeContext(storage) : new PageContext())
  }
}
