import { bus } from '../clock/bus.js'
import { type Nested, Nesting } from '../clock/nesting.js'
import { whenDone } from '../clock/outcome.js'
import type { Owner } from '../clock/owner.js'
import { shared } from '../clock/realm.js'
import type { Split } from '../protocol.js'
import type { Path } from './tree.js'

/** Where a scope's time goes: a Timer's samples and tree. */
export type Sink = (path: Path, split: Split) => void

interface Scopes {
  readonly nesting: Nesting<Scope>
  /** The test worker sets it, to show a test's scopes when its budget fails. */
  onEnd?: (owner: Owner | undefined, path: Path, split: Split) => void
}

export const scopes: Scopes = shared('scope-chains', () => ({ nesting: new Nesting<Scope>() }))

export function currentScope(): Scope | undefined {
  return scopes.nesting.current(bus.findOwner())
}

/** One timed stretch. It starts when it is made. */
export class Scope implements Nested<Scope> {
  readonly owner = bus.findOwner()
  readonly sink: Sink
  /** The labels down to this one: of the same timer's scopes, and of any timer's. */
  readonly path: Path
  readonly fullPath: Path
  parent: Scope | undefined = scopes.nesting.current(this.owner)
  open = true
  readonly #read: () => Split

  constructor(label: string, sink: Sink) {
    let outer = this.parent
    while (outer && outer.sink !== sink) outer = outer.parent
    this.sink = sink
    this.path = { label, outer: outer?.path }
    this.fullPath = { label, outer: this.parent?.fullPath }
    this.#read = bus.ledger.stretch()
  }

  end(split: Split = this.#read()): Split {
    this.open = false
    this.sink(this.path, split)
    scopes.onEnd?.(this.owner, this.fullPath, split)
    return split
  }
}

/** Times `fn` as a scope. With `wait`, that is awaited before the start and before the end. */
export function runScope<T>(label: string, sink: Sink, fn: () => T, wait?: () => unknown): T | Promise<T> {
  function run<R>(body: () => R): R {
    const scope = new Scope(label, sink)
    return whenDone(
      () => scopes.nesting.run(scope, body),
      () => {
        scope.end()
        scopes.nesting.leave()
      },
    )
  }
  if (!wait) return run(fn)

  async function thenWait(): Promise<T> {
    try {
      return await fn()
    } finally {
      await wait!()
    }
  }
  return (async () => {
    await wait()
    return run(thenWait)
  })()
}
