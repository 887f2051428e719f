// Switches the count of CPU wait on, and tells it whose wait it is.
import type { AsyncHook } from 'node:async_hooks'
import { bus } from '../clock/bus.js'
import { CpuWaitAccount } from '../clock/cpu-wait/account.js'
import { ProcReader } from '../clock/cpu-wait/linux.js'
import type { Undo } from '../platform/patch.js'
import { builtin } from '../platform/realm.js'

export function countCpuWait(): Undo {
  const reader = builtin && ProcReader.open()
  if (!reader) return () => {}
  const { ledger } = bus
  ledger.cpu = new CpuWaitAccount(reader, ledger.advance(), ledger.compile)
  return () => {
    ledger.cpu = undefined
    reader.close()
  }
}

let switches: AsyncHook | undefined

export function creditRunningTest(): void {
  bus.ledger.advance()
  const owner = bus.findOwner()
  bus.ledger.cpu?.setEarner(owner?.shared ? owner.parent : owner)
}

/** While tests overlap, one that sleeps must not be excused for another's wait. */
export function tellWaitsApart(testsOverlap: boolean): void {
  const { ledger } = bus
  if (!ledger.cpu) return
  switches ??= builtin!('async_hooks').createHook({ before: creditRunningTest })
  switches[testsOverlap ? 'enable' : 'disable']()
  ledger.advance()
  ledger.cpu.setEarner(testsOverlap ? undefined : 'all')
}
