// CPU wait in Node: the reader, and what it is told of a test's helpers.
import type { Worker } from 'node:worker_threads'
import type { Clock } from '../clock/clock.js'
import type { CpuSettings } from '../protocol.js'
import type { Activity } from '../sources/activity/activity.js'
import { guard } from '../util/guard.js'
import { nodeApi } from '../util/node-api.js'
import type { Patches } from '../util/patch.js'
import { now, type TimerHandle, timers } from '../util/realm.js'
import type { CpuReader } from './counts.js'
import { CpuWait } from './cpu-wait.js'
import { Helpers } from './helpers.js'
import { NodeWaits } from './node-waits.js'
import { LinuxReader } from './readers/linux.js'
import { PortableReader } from './readers/portable.js'

/** A reader in Node, which must be told what the test starts. */
export interface NodeReader extends CpuReader {
  /** Called before a child process starts. */
  followChildren(): void
  followWorker(worker: Worker): void
  /** A test file has begun or ended on this thread. */
  setRunning(isRunning: boolean): void
  close(): void
}

/** In ms between readings of a thread that is free. A Worker's counts vanish with it, so they are read more often. */
const TICK = { usual: 100, withWorkers: 20 }

function openReader(settings: CpuSettings, activeTime: () => number): NodeReader {
  const linux = settings.reader === 'linux' ? new LinuxReader(settings, activeTime) : undefined
  if (linux?.works) return linux
  linux?.close()
  return new PortableReader(activeTime)
}

export interface NodeCpu {
  cpu: CpuWait
  reader: NodeReader
}

export function countCpuWaitInNode(clock: Clock, activity: Activity, settings: CpuSettings, patches: Patches): NodeCpu {
  const { nodeTiming } = nodeApi!.performance
  let blocked = 0
  const reader = openReader(settings, () => now() - nodeTiming.idleTime - blocked)
  const helpers = new Helpers()
  const waits = new NodeWaits(activity, helpers, () => cpu.mayBeBusy())
  const cpu: CpuWait = new CpuWait({
    clock,
    activity,
    reader,
    cores: settings.cores,
    watchWaits: (log, into) => waits.watch(log, into),
  })

  let timer: TimerHandle | undefined
  const tick = guard('nodeActivity', () => {
    cpu.tick()
    timers.clearTimeout(timer)
    timer = timers.setTimeout(tick, helpers.hasWorkers ? TICK.withWorkers : TICK.usual)
    timer.unref?.()
  })
  function beginChild(): () => void {
    reader.followChildren()
    return cpu.begin('children')
  }
  const stopListening = activity.listen({
    onWorker(worker) {
      reader.followWorker(worker)
      helpers.addWorker(worker)
      tick()
    },
    onChild(child) {
      helpers.addChild(child)
      return beginChild()
    },
    // The thread sleeps in a blocking call such as `execSync`, which an estimate would take for a wait for a core.
    onBlock(child) {
      const start = now()
      const endChild = child ? beginChild() : undefined
      return () => {
        blocked += now() - start
        endChild?.()
      }
    },
  })
  tick()
  patches.add(() => {
    stopListening()
    timers.clearTimeout(timer)
    cpu.waits.stop()
    reader.close()
  })
  return { cpu, reader }
}
