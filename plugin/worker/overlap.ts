// Tells the account of CPU wait whose wait it is, while tests overlap.
import type { AsyncHook } from 'node:async_hooks'
import { bus } from '../clock/bus.js'
import { builtin } from '../platform/realm.js'

let switches: AsyncHook | undefined

export function creditRunningTest(): void {
  if (!builtin) return
  bus.ledger.advance()
  const owner = bus.findOwner()
  bus.ledger.cpu?.setEarner({ owner: owner?.shared ? owner.parent : owner })
}

/** While tests overlap, one that sleeps must not be excused for another's wait. */
export function tellWaitsApart(testsOverlap: boolean): void {
  const { ledger } = bus
  if (!ledger.cpu || !builtin) return
  switches ??= builtin('async_hooks').createHook({ before: creditRunningTest })
  switches[testsOverlap ? 'enable' : 'disable']()
  ledger.advance()
  ledger.cpu.setEarner(testsOverlap ? { owner: undefined } : undefined)
}
