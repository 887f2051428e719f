import { bus } from '../../clock/bus.js'
import { encloses, mayBelongTo } from '../../clock/owner.js'
import type { Nested } from '../../platform/nesting.js'
import { whenDone } from '../../platform/outcome.js'
import type { Split } from '../../protocol.js'
import { timerState } from './state.js'
import { type Path, Tree } from './tree.js'

/** Where a scope's time goes: a Timer's samples and tree. */
export type Sink = (path: Path, split: Split) => void

/** What another test opened is never it. */
export function currentScope(owner = bus.findOwner()): Scope | undefined {
  return timerState.nesting.current((scope) => encloses(scope.owner, owner))
}

/** One timed stretch. It starts when it is made. */
export class Scope implements Nested<Scope> {
  readonly owner = bus.findOwner()
  readonly sink: Sink
  /** The labels down to this one: of the same timer's scopes, and of any timer's. */
  readonly path: Path
  readonly fullPath: Path
  parent: Scope | undefined = currentScope(this.owner)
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
    for (const watcher of timerState.watchers) {
      if (mayBelongTo(this.owner, watcher.owner)) (watcher.tree ??= new Tree()).add(this.fullPath, split)
    }
    return split
  }
}

/** Times `fn` as a scope. With `wait`, that is awaited before the start and before the end. */
export function runScope<T>(label: string, sink: Sink, fn: () => T, wait?: () => unknown): T | Promise<T> {
  function run<R>(body: () => R): R {
    const scope = new Scope(label, sink)
    return whenDone(
      () => timerState.nesting.context.run(scope, body),
      () => {
        scope.end()
        timerState.nesting.context.leave()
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
