import type { Split } from '../../protocol.js'
import { brief, formatMs, percent } from '../../util/format.js'
import { padEnd, widest, width } from '../../util/width.js'
import type { Path } from '../shared.js'

export type Measure = keyof Split

/** Lines up cells; the first column to the left, the others to the right. */
export function alignRows(rows: string[][]): string[] {
  const sizes = rows[0]?.map((_, column) => widest(rows.map((row) => row[column]!))) ?? []
  return rows.map((row) =>
    row.map((cell, column) => (column ? cell.padStart(sizes[column]!) : padEnd(cell, sizes[0]!))).join('  '),
  )
}

/** Scopes by their nesting. Siblings with the same label add up. */
export class Tree {
  readonly children = new Map<string, Tree>()
  calls = 0
  #wall = 0
  #compile = 0
  /** A cache of the node that each path leads to. Only the root has one. */
  #nodes: WeakMap<Path, Tree> | undefined

  /** The root, and a scope that has not ended yet, stand for the sum of what is inside them. */
  get split(): Split {
    let [wall, compile] = [this.#wall, this.#compile]
    for (const { split } of this.calls ? [] : this.children.values()) {
      wall += split.wall
      compile += split.compile
    }
    return { wall, compile, run: Math.max(0, wall - compile) }
  }

  add(path: Path, { wall, compile }: Split): void {
    const node = this.#find(path)
    node.calls++
    node.#wall += wall
    node.#compile += compile
  }

  /** Removes every scope with this label. What lay inside them moves up. */
  remove(label: string): void {
    this.#nodes = undefined
    for (const child of this.children.values()) child.remove(label)
    const removed = this.children.get(label)
    this.children.delete(label)
    if (removed) this.#adopt(removed)
  }

  render(measure: Measure = 'run'): string {
    const { run, compile } = this.split
    const title = ` Total: run ${formatMs(run)}, compile ${formatMs(compile)} `
    const lines = alignRows([['scope', `% of ${measure}`, 'run', 'compile', 'n'], ...this.#rows(measure)])
    const size = Math.max(widest(lines), width(title))
    const body = lines.map((line) => `│ ${padEnd(line, size)} │`)
    return [`╭─${title.padEnd(size, '─')}─╮`, ...body, `╰${'─'.repeat(size + 2)}╯`].join('\n')
  }

  #find(path: Path): Tree {
    const nodes = (this.#nodes ??= new WeakMap())
    const unseen: Path[] = []
    let known: Path | undefined = path
    for (; known && !nodes.has(known); known = known.outer) unseen.push(known)
    let node = (known && nodes.get(known)) ?? this
    for (const step of unseen.toReversed()) nodes.set(step, (node = node.#child(step.label)))
    return node
  }

  #child(label: string): Tree {
    let child = this.children.get(label)
    if (!child) this.children.set(label, (child = new Tree()))
    return child
  }

  #adopt({ children }: Tree): void {
    for (const [label, other] of children) {
      const child = this.#child(label)
      child.calls += other.calls
      child.#wall += other.#wall
      child.#compile += other.#compile
      child.#adopt(other)
    }
  }

  /** `indent` is undefined at the top, where scopes have no branch. */
  #rows(measure: Measure, rows: string[][] = [], indent?: string): string[][] {
    const whole = this.split[measure]
    let left = this.children.size
    for (const [label, child] of this.children) {
      const [branch, trunk] = indent === undefined ? ['', ''] : --left ? ['├─ ', '│  '] : ['└─ ', '   ']
      const { split, calls } = child
      const figures = [percent(split[measure], whole), formatMs(split.run), formatMs(split.compile), String(calls)]
      rows.push([(indent ?? '') + branch + brief(label), ...figures])
      child.#rows(measure, rows, (indent ?? '') + trunk)
    }
    return rows
  }
}
