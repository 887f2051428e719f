// Parts of the Node bundle that lie in files of their own, so that a test file parses only what it uses.
import { Object } from '../text/builtins.js'
import { replace } from './patch.js'
import { builtin, files } from './realm.js'

const preloads: (() => Promise<void>)[] = []

let bundleUrl = ''
let isLoading = false

/** The plugin's own loads are no dependency's. */
export function isLoadingPart(): boolean {
  return isLoading
}

/** `require` reads through the exports of `fs`, on which a test may have put its spies. */
function requireUnseen(file: string): unknown {
  const undos = Object.entries(files!).map(([name, original]) => replace(builtin!('fs'), name, original))
  isLoading = true
  try {
    return builtin!('module').createRequire(bundleUrl)(`./${file}`)
  } finally {
    isLoading = false
    for (const undo of undos) undo()
  }
}

/** Has parts loaded as they are needed, from beside the bundle at `url`. */
export function loadPartsOnDemand(url: string): void {
  bundleUrl = url
}

export class LazyPart<T> {
  readonly #file: string
  #module: T | undefined

  /** `file` is what the bundler names the file that `load` imports. */
  constructor(file: string, load: () => Promise<T>) {
    this.#file = file
    preloads.push(async () => this.supply(await load()))
  }

  get isLoaded(): boolean {
    return this.#module !== undefined
  }

  supply(module: T): void {
    this.#module = module
  }

  get(): T {
    return (this.#module ??= requireUnseen(this.#file) as T)
  }
}

/** For where `require` cannot load a part into this copy of the package: a page, a vm context, another runtime. */
export async function loadAllParts(): Promise<void> {
  // One by one, as an older Node's vm cannot link two modules at once that import a third.
  for (const preload of preloads) await preload()
}
