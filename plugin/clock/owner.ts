/** Whoever starts a span: one attempt at a test, a suite or a file. The test worker supplies them. */
export interface Owner {
  readonly parent: Owner | undefined
  /** The test, suite or file. All attempts at one test have the same object here. */
  readonly task: object
  /** This owner stands for "one of the running tests", where there is no telling which. */
  readonly shared: boolean
  readonly start: number
  readonly ended: boolean
  /** For how many ms each of this owner's spans may credit anyone. */
  readonly compileTimeout: number
}

/** True if `outer` is `inner` or a suite around it. No owner at all encloses everyone. */
export function encloses(outer: Owner | undefined, inner: Owner | undefined): boolean {
  for (let owner = inner; owner; owner = owner.parent) {
    if (owner === outer) return true
  }
  return outer === undefined
}

/** True if work started by `starter` is, or may be, the work of `owner`. */
export function mayBelongTo(starter: Owner | undefined, owner: Owner | undefined): boolean {
  if (starter?.shared) return encloses(starter.parent, owner) || encloses(owner, starter)
  return encloses(owner, starter) || (owner?.shared === true && encloses(owner.parent, starter))
}

export function isLaterAttempt(owner: Owner | undefined, earlier: Owner | undefined): boolean {
  if (!owner || !earlier || owner === earlier || owner.task !== earlier.task) return false
  // A shared owner stands for any of several tests, so the two owners may be different tests.
  return !owner.shared && !earlier.shared
}
