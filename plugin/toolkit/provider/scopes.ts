// Timer scopes: which one the running code is inside, and where its time goes.
import type { Clock } from '../../clock/clock.js'
import { type Nested, Nesting } from '../../clock/nesting.js'
import { encloses, mayBelongTo, type Owner } from '../../clock/owner.js'
import type { Split } from '../../protocol.js'
import { whenDone } from '../../util/outcome.js'
import type { Path, Sink, StartedScope } from '../shared.js'

/** Hears of the scopes that `owner` ends, whichever timers they belong to. */
export interface ScopeWatcher {
  readonly owner: Owner
  onScopeEnd: Sink
}

export const scopeWatchers = new Set<ScopeWatcher>()
const nesting = new Nesting<Scope>()

/** The innermost scope around the running code. A scope that another test opened is never returned. */
export function currentScope(owner: Owner | undefined): Scope | undefined {
  return nesting.current((scope) => encloses(scope.owner, owner))
}

/** One timed stretch of code. Its time starts when the object is constructed. */
class Scope implements Nested<Scope> {
  readonly owner: Owner | undefined
  readonly sink: Sink
  /**
   * The labels from the outermost scope down to this one. `path` has only the scopes of the same timer, and `fullPath`
   * has those of every timer.
   */
  readonly path: Path
  readonly fullPath: Path
  parent: Scope | undefined
  open = true
  readonly #read: () => Split

  constructor(clock: Clock, label: string, sink: Sink) {
    this.owner = clock.findOwner()
    this.parent = currentScope(this.owner)
    let outer = this.parent
    while (outer && outer.sink !== sink) outer = outer.parent
    this.sink = sink
    this.path = { label, outer: outer?.path }
    this.fullPath = { label, outer: this.parent?.fullPath }
    this.#read = clock.stretch().read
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

export function startScope(clock: Clock, label: string, sink: Sink, enters = false): StartedScope {
  const scope = new Scope(clock, label, sink)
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

export function runScope<T>(clock: Clock, label: string, sink: Sink, fn: () => T): T {
  const scope = new Scope(clock, label, sink)
  return whenDone(
    () => nesting.context.run(scope, fn),
    () => {
      scope.end()
      nesting.context.leave()
    },
  )
}
