// A thread in Vitest's process that samples the child processes of test workers, and the processes of browsers.
import { existsSync, openSync, watch, writeSync } from 'node:fs'
import { parentPort, workerData } from 'node:worker_threads'
import type { MachineUsage } from '../../protocol.js'
import { monotonicNow } from '../../util/realm.js'
import type { ChildSample, FollowRequest } from '../readers/child-log.js'
import { SAMPLER_PLACE } from '../readers/file-threads.js'
import {
  close,
  machineTimes,
  newestId,
  open,
  ownThreadId,
  readOnce,
  reread,
  Tail,
  threadTimes,
} from '../readers/proc.js'
import { Family, isVitestsWorker, newcomersBetween, type ProcessUsage } from './family.js'

export interface SamplerData {
  requestFile: string | undefined
  commonThreads: string[]
  allowedCores: number[] | undefined
  threadTable: Int32Array
}

/** `sample` is answered at once, and more samples follow until `rest`. */
export type SamplerOrder = 'sample' | 'rest'

export interface BrowserSample {
  threads: ProcessUsage[]
  machine: MachineUsage
  wasAskedFor: boolean
}

/** The shortest time between two samples, in ms. A browser's threads live long, but a child may live for a few ms. */
const GAP = { children: 8, browsers: 50 }
/** The share of a core that sampling may use, for each worker that is followed and for the browsers. */
const MOST_COST = 0.025
/** The cost of a sample is averaged over about this many. */
const SMOOTHING = 8

const { requestFile, commonThreads, allowedCores, threadTable } = workerData as SamplerData
const loadFile = open('/proc/loadavg')
const machineFile = open('/proc/stat')
const ownFile = open('/proc/thread-self/schedstat')
const ownCpu = (): number => threadTimes(reread(ownFile))?.cpu ?? 0

/**
 * Calls `sample` over and over. It returns the share of a core that sampling may use, which sets the gap; 0 stops it.
 */
function repeater(shortestGap: number, sample: () => number): () => void {
  let timer: NodeJS.Timeout | undefined
  let cost = 0
  return function run(): void {
    clearTimeout(timer)
    const before = ownCpu()
    const share = sample()
    cost += (ownCpu() - before - cost) / SMOOTHING
    if (share) timer = setTimeout(run, Math.max(shortestGap, cost / share))
  }
}

interface Team extends Omit<FollowRequest, 'log'> {
  family: Family
  log: number
  sampledAt: number
}

const teams = new Set<Team>()

function addTeam({ pid, thread, lastId, log }: FollowRequest): void {
  // Where the kernel does not say which thread started a child, the child is taken to work for every thread.
  const isOwnChild = (child: number): boolean =>
    String(pid) === thread ||
    (readOnce(`/proc/${pid}/task/${thread}/children`)?.split(' ').includes(String(child)) ?? true)
  try {
    teams.add({
      pid,
      thread,
      lastId,
      log: openSync(log, 'a'),
      family: new Family(pid, isOwnChild),
      sampledAt: monotonicNow(),
    })
  } catch {
    // The worker has ended already.
  }
}

/** Stops following some teams. In the vm pools a thread lives on, and its next file's request replaces the last. */
function dropTeams(isOver: (team: Team) => boolean): void {
  for (const team of [...teams].filter(isOver)) {
    close(team.log)
    teams.delete(team)
  }
}

const sampleChildren = repeater(GAP.children, () => {
  dropTeams(({ pid, thread }) => !existsSync(`/proc/${pid}/task/${thread}`))
  const newest = newestId(reread(loadFile))
  const found = new Map<number, ReturnType<typeof newcomersBetween>>()
  for (const team of teams) {
    if (!found.has(team.lastId)) found.set(team.lastId, newcomersBetween(team.lastId, newest))
    team.family.addMembers(found.get(team.lastId)!)
    team.lastId = newest
    const period = { from: team.sampledAt, to: monotonicNow() }
    team.sampledAt = period.to
    const sample: ChildSample = { until: period.to, usages: team.family.sample(period) }
    writeSync(team.log, `${JSON.stringify(sample)}\n`)
  }
  return teams.size * MOST_COST
})

function followRequests(path: string): void {
  const requests = new Tail(open(path))
  function readRequests(): void {
    for (const request of requests.read<FollowRequest>()) {
      dropTeams(({ thread }) => thread === request.thread)
      addTeam(request)
    }
    sampleChildren()
  }
  watch(path, readRequests)
  readRequests()
}

let lastOrder: SamplerOrder | 'answered' = 'rest'

/** The function returned takes a sample at once, and more follow. */
function browserSampler(): () => void {
  // Vitest's own workers are children of this process too, and are no part of a browser.
  const family = new Family(process.pid, (pid) => !isVitestsWorker(pid))
  for (const id of [String(process.pid), ...commonThreads]) family.addOwnThread(Number(id))
  let lastId = process.pid
  let sampledAt = monotonicNow()
  let machine = machineTimes(reread(machineFile), allowedCores)!
  return repeater(GAP.browsers, () => {
    if (lastOrder === 'rest') return 0
    const newest = newestId(reread(loadFile))
    family.addMembers(newcomersBetween(lastId, newest))
    lastId = newest
    const period = { from: sampledAt, to: monotonicNow() }
    const before = machine
    machine = machineTimes(reread(machineFile), allowedCores) ?? before
    sampledAt = period.to
    const sample: BrowserSample = {
      threads: family.sample(period),
      machine: { ...period, busy: machine.busy - before.busy, idle: machine.idle - before.idle },
      wasAskedFor: lastOrder === 'sample',
    }
    lastOrder = 'answered'
    parentPort!.postMessage(sample)
    return MOST_COST
  })
}

let sampleBrowsers: (() => void) | undefined

parentPort!.on('message', (order: SamplerOrder) => {
  lastOrder = order
  if (order === 'sample') (sampleBrowsers ??= browserSampler())()
})
threadTable[SAMPLER_PLACE] = Number(ownThreadId())
if (requestFile) followRequests(requestFile)
