import type { Owner } from '../../clock/owner.js'
import { Nesting } from '../../platform/nesting.js'
import { registry } from '../../platform/registry.js'
import type { Scope } from './scope.js'
import type { Timer } from './timer.js'
import type { Tree } from './tree.js'

/** Asks for the scopes that `owner` ends from now on. The toolkit makes the tree, so that others need not load it. */
export interface ScopeWatcher {
  readonly owner: Owner
  tree?: Tree
}

export interface TimerState {
  readonly nesting: Nesting<Scope>
  readonly watchers: Set<ScopeWatcher>
  globalTimer?: Timer
}

export const timerState = (registry.timers ??= { nesting: new Nesting(), watchers: new Set() })
