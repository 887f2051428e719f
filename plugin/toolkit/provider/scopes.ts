// Timer scopes: which one the running code is inside, and where its time goes.
import { bus } from '../../clock/bus.js'
import { encloses, mayBelongTo, type Owner } from '../../clock/owner.js'
import { type Nested, Nesting } from '../../platform/nesting.js'
import { whenDone } from '../../platform/outcome.js'
import type { Path, Sink, StartedScope } from '../../platform/shared.js'
import type { Split } from '../../protocol.js'

/** Hears of the scopes that `owner` ends, whichever timers they belong to. */
export interface ScopeWatcher {
  readonly owner: Owner
  onScopeEnd: Sink
}

export const scopeWatchers = new Set<ScopeWatcher>()
const nesting = new Nesting<Scope>()

/** What another test opened is never it. */
export function currentScope(owner = bus.findOwner()): Scope | undefined {
  return nesting.current((scope) => encloses(scope.owner, owner))
}

/** One timed stretch. It starts when it is made. */
class Scope implements Nested<Scope> {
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
    this.#read = bus.ledger.stretch().read
  }

  end(split: Split = this.#read()): Split {
    this.open = false
    this.sink(this.path, split)
    for (const watcher of scopeWatchers) {
      if (mayBelongTo(this.owner, watcher.owner)) watcher.onScopeEnd(this.fullPath, split)
    }
    return split
  }
}

export function startScope(label: string, sink: Sink, enters = false): StartedScope {
  const scope = new Scope(label, sink)
  if (enters) nesting.context.enter(scope)
  return {
    end(given) {
      const split = scope.end(given)
      if (enters) nesting.context.leave()
      return split
    },
    isAbandoned: () => scope.owner?.ended === true,
  }
}

export function runScope<T>(label: string, sink: Sink, fn: () => T): T {
  const scope = new Scope(label, sink)
  return whenDone(
    () => nesting.context.run(scope, fn),
    () => {
      scope.end()
      nesting.context.leave()
    },
  )
}
