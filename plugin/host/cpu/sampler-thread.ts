// A thread in Vitest's process that samples the child processes of test workers, and the processes of browsers.
import { closeSync, existsSync, openSync, readdirSync, rmSync, watch, writeSync } from 'node:fs'
import { parentPort, workerData } from 'node:worker_threads'
import { machineTimes, newestId, open, readOnce, reread, threadTimes } from '../../clock/cpu-wait/proc.js'
import type { MachineUsage } from '../../clock/cpu-wait/reader.js'
import { Family, newcomersBetween, type ProcessUsage } from './family.js'
import { History } from './page-feed.js'

export interface SamplerData {
  logFolder: string
  commonThreads: string[]
}

export interface BrowserSample {
  threads: ProcessUsage[]
  machine: MachineUsage
}

/** How the machine has been used lately. */
export interface Crowding {
  hasOutsideWork: boolean
  hasIdleCore: boolean
}

/** It is sent the time since when samples are wanted. Unasked, it tells only of a change, so as to wake nobody. */
export type SamplerMessage = { samples: BrowserSample[] } | { crowding: Crowding }

/** In ms. A browser's threads live long, and a child may live for a few ms. */
const GAP = { children: 8, browsers: 50 }
/** Of a core, for each worker that is followed and for the browsers. */
const MOST_COST = 0.025
/** In ms. Crowding is judged over this much of the past. */
const LATELY = 400
/** In cores: the least work outside the team, and the most idleness, of a crowded machine. */
const CROWDED = { outside: 0.3, idle: 0.5 }

const { logFolder, commonThreads } = workerData as SamplerData
const loadFile = open('/proc/loadavg')
const machineFile = open('/proc/stat')
const ownFile = open('/proc/thread-self/schedstat')
const ownCpu = (): number => threadTimes(reread(ownFile))?.cpu ?? 0

/** Calls `sample` over and over while it returns a share of a core to use, as often as that share allows. */
function repeater(shortestGap: number, sample: () => number): () => void {
  let timer: NodeJS.Timeout | undefined
  let cost = 0
  return function run(): void {
    clearTimeout(timer)
    const before = ownCpu()
    const share = sample()
    cost += (ownCpu() - before - cost) / 8
    if (share) timer = setTimeout(run, Math.max(shortestGap, cost / share))
  }
}

interface Team {
  pid: number
  thread: string
  family: Family
  log: number
  lastId: number
  sampledAt: number
}

const teams = new Map<string, Team>()

/** A log is named after the worker's process and thread, and the newest id when it was made. See team-log.ts. */
function addTeam(name: string): void {
  const [pid, thread, lastId] = name.split('-') as [string, string, string]
  // Where the kernel does not say which thread started a child, it is taken to work for each.
  const isOwnChild = (child: number): boolean =>
    pid === thread || (readOnce(`/proc/${pid}/task/${thread}/children`)?.split(' ').includes(String(child)) ?? true)
  const family = new Family(Number(pid), isOwnChild)
  const log = openSync(`${logFolder}/${name}`, 'a')
  teams.set(name, { pid: Number(pid), thread, family, log, lastId: Number(lastId), sampledAt: Date.now() })
}

function dropEndedTeams(): void {
  for (const [name, { pid, thread, family, log }] of teams) {
    if (existsSync(`/proc/${pid}/task/${thread}`)) continue
    family.close()
    closeSync(log)
    rmSync(`${logFolder}/${name}`, { force: true })
    teams.delete(name)
  }
}

const sampleChildren = repeater(GAP.children, () => {
  dropEndedTeams()
  const newest = newestId(reread(loadFile))
  const found = new Map<number, ReturnType<typeof newcomersBetween>>()
  for (const team of teams.values()) {
    if (!found.has(team.lastId)) found.set(team.lastId, newcomersBetween(team.lastId, newest))
    team.family.welcome(found.get(team.lastId)!)
    team.lastId = newest
    const period = { from: team.sampledAt - 0.001, to: Date.now() }
    team.sampledAt = period.to
    // In a pool of threads there is no telling whose the unseen time is.
    const isAlone = [...teams.values()].every((other) => other === team || other.pid !== team.pid)
    const usages = team.family.sample(period, isAlone)
    if (usages.length) writeSync(team.log, `${JSON.stringify(usages)}\n`)
  }
  return teams.size * MOST_COST
})

function findNewTeams(): void {
  const names = readdirSync(logFolder).filter((name) => !teams.has(name))
  for (const name of names) addTeam(name)
  if (names.length) sampleChildren()
}

function crowdingIn(samples: BrowserSample[]): Crowding {
  let length = 0
  let outside = 0
  let idle = 0
  for (const { machine, threads } of samples) {
    length += machine.to - machine.from
    outside += threads.reduce((left, { cpu }) => left - cpu, machine.busy)
    idle += machine.idle
  }
  return { hasOutsideWork: outside >= CROWDED.outside * length, hasIdleCore: idle > CROWDED.idle * length }
}

const history = new History<BrowserSample>()
const send = (message: SamplerMessage): void => parentPort!.postMessage(message)

/** The function returned takes a sample at once, and more follow. */
function browserSampler(): () => void {
  // Vitest's own workers are its children too.
  const family = new Family(process.pid, (pid) => !/vitest.dist.workers/.test(readOnce(`/proc/${pid}/cmdline`) ?? ''))
  for (const id of [String(process.pid), ...commonThreads]) {
    family.addThread(process.pid, Number(id), readOnce(`/proc/self/task/${id}/schedstat`))
  }
  let lastId = process.pid
  let sampledAt = Date.now()
  let machine = machineTimes(reread(machineFile))!
  let told = ''
  return repeater(GAP.browsers, () => {
    const newest = newestId(reread(loadFile))
    family.welcome(newcomersBetween(lastId, newest))
    lastId = newest
    const period = { from: sampledAt - 0.001, to: Date.now() }
    const before = machine
    machine = machineTimes(reread(machineFile)) ?? before
    sampledAt = period.to
    const usage = { ...period, busy: machine.busy - before.busy, idle: machine.idle - before.idle }
    history.add({ threads: family.sample(period, false), machine: usage })
    const crowding = crowdingIn(history.since(period.to - LATELY))
    if (JSON.stringify(crowding) !== told) send({ crowding })
    told = JSON.stringify(crowding)
    return MOST_COST
  })
}

let sampleBrowsers: ReturnType<typeof browserSampler> | undefined

parentPort!.on('message', (since: number) => {
  sampleBrowsers ??= browserSampler()
  sampleBrowsers()
  send({ samples: history.since(since) })
})
watch(logFolder, (event) => event === 'rename' && findNewTeams())
findNewTeams()
