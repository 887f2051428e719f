// All pages of a browser share one GPU process, so one page's compile holds up the others' GPU calls. Here each page
// announces its own compiles, and is credited for the time in which it waited for the GPU process during another
// page's. reads.ts hooks the calls that wait, and waits.ts records when they did. canvases.ts knows which canvases use
// the GPU, and lends a context for round trips.
import type { LateSpan, Subscriber } from '../../clock/clock.js'
import { intersection, type Interval, union } from '../../timeline/intervals.js'
import type { LiveSpan } from '../../clock/span.js'
import { Patches, type Undo } from '../../util/patch.js'
import { now, timeOrigin } from '../../util/realm.js'
import type { Neighbours, SourceContext } from '../source.js'
import { watchCanvases } from './canvases.js'
import { hookWaits } from './reads.js'
import { isNotingWaits, noteWaits, takeWaits } from './waits.js'

/**
 * Tells the other pages of each compile that this page is blocked on. Only such a compile holds up the GPU process, as
 * an async one runs beside its other work.
 */
function announceCompiles(neighbours: Neighbours, kinds: string[]): Subscriber {
  const announced = new WeakSet<LiveSpan>()
  function update(span: LiveSpan): void {
    const { id, kind, entry, declared } = span
    const holds = entry.mode === 'blocking' && !declared && kinds.includes(kind)
    if (holds ? announced.has(span) : !announced.delete(span)) return
    if (holds) announced.add(span)
    neighbours.tell({ id, kind, start: timeOrigin + entry.start, ...(!holds && { end: timeOrigin + now() }) })
  }
  return { onShift: update, onEnd: update }
}

function findStalls(neighbours: Neighbours): LateSpan[] {
  const waits = takeWaits()
  if (!waits.length) return []
  const compiles = neighbours.ask(timeOrigin + waits[0]![0])
  return Array.from(new Set(compiles.map(({ kind }) => kind)), (kind) => {
    const ofKind = compiles.filter((each) => each.kind === kind)
    const times = union(ofKind.map(({ start, end = Infinity }): Interval => [start - timeOrigin, end - timeOrigin]))
    return {
      init: { kind, label: "another page's compile", counting: 'never', ignored: true },
      intervals: intersection(waits, times),
    }
  })
}

/**
 * Credits the time that other pages' compiles cost this page. Nothing is recorded or announced until a second page
 * shares the browser, so a lone page pays only for the hooks.
 */
export function watchNeighbours({ clock, vitest }: SourceContext): Undo {
  const neighbours = vitest!.neighbours!
  const kinds = ['webgpu', 'webgl'].filter((kind) => vitest!.sources[kind])
  return new Patches().allOrNone((all) => {
    all.add(watchCanvases())
    hookWaits(clock, all, vitest!.activity)
    neighbours.listen((stalled) => {
      const isFirst = !isNotingWaits()
      noteWaits(stalled)
      if (!isFirst) return
      clock.subscribe(announceCompiles(neighbours, kinds))
      all.add(clock.addLateSource(() => findStalls(neighbours)))
    })
  }).undo
}
