// One file's tests, each with its compiles, on one axis. Every bar has a line of its own, so no name is cut.
import { formatMs, plural } from '../../../../util/format.js'
import type { Bar, FileTimeline } from '../data.js'
import { type Child, drawKey, element, Pages } from './dom.js'

const MOST_TICKS = 5
const KEY = [
  { className: 'run', name: 'test' },
  { className: 'failed-bar', name: 'failed test' },
  { className: 'hooks', name: 'imports and hooks' },
  { className: 'compile', name: 'compile' },
  { className: 'recompile-bar', name: 'recompile' },
  { className: 'step-bar', name: 'step of a compile' },
]

interface Line extends Bar {
  kind: 'run' | 'compile' | 'hooks'
  /** The test or hook that a compile belongs to. */
  owner?: string
  omitted?: number
  /** In a long file the lines with the highest rank are shown first. No compile outranks its test. */
  rank: number
}

function drawAxis(wall: number): HTMLElement {
  const decade = 10 ** Math.floor(Math.log10(wall / MOST_TICKS))
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade * MOST_TICKS >= wall)!
  const ticks = Array.from({ length: Math.ceil((0.88 * wall) / step) }, (_, index) => {
    const tick = element('span', '', formatMs(index * step))
    tick.style.left = `${(100 * index * step) / wall}%`
    return tick
  })
  return element('div', 'line axis quiet', element('span', ''), element('div', 'lane', ...ticks))
}

function drawLine({ name, start, ms, kind, mark, owner, omitted }: Line, wall: number): HTMLElement {
  const when = `${formatMs(ms)} from ${formatMs(start)}${owner === undefined ? '' : `, in ${owner}`}${mark ? ` (${mark})` : ''}`
  const bar = Object.assign(element('span', mark ? `${mark}-bar` : kind), {
    tabIndex: 0,
    role: 'img',
    ariaLabel: `${name}: ${when}`,
    title: when,
  })
  Object.assign(bar.style, { left: `${(100 * start) / wall}%`, width: `${(100 * ms) / wall}%` })
  const label = element('span', owner === undefined ? '' : 'inner', `${name} `, element('span', 'quiet', when))
  if (omitted) {
    label.append(element('div', 'warning', `${plural(omitted, 'quicker span')} omitted here; the totals include them.`))
  }
  return element('div', 'line', label, element('div', 'lane', bar))
}

export function drawTimeline({ wall: given, tasks }: FileTimeline): Child[] {
  const wall = given || 1
  const lines = tasks.flatMap(({ compiles, isTest, ...task }): Line[] => {
    const rank = task.mark ? wall + task.ms : task.ms
    const inner = compiles.map((each): Line => ({
      ...each,
      kind: 'compile',
      owner: task.name,
      rank: Math.min(rank, each.ms),
    }))
    return [{ ...task, kind: isTest ? 'run' : 'hooks', rank }, ...inner]
  })
  const places = new Map(lines.map((line, place) => [line, place]))
  const list = element('div', '')
  const pages = new Pages(
    list,
    (line: Line) => drawLine(line, wall),
    (a, b) => places.get(a)! - places.get(b)!,
  )
  pages.show(lines.toSorted((a, b) => b.rank - a.rank))
  const extent = element('p', 'quiet', pages.status, ' lines are shown, starting with the failed and the slowest.')
  return [drawKey(KEY), ...(pages.button.hidden ? [] : [extent]), drawAxis(wall), list, pages.button]
}
