// Parts of the Node bundle that lie in files of their own, so that a test file parses only what it uses.

const preloads: (() => Promise<void>)[] = []
let loadFile: (file: string) => unknown

/** Has parts loaded as they are needed. */
export function loadPartsWith(load: typeof loadFile): void {
  loadFile = load
}

export class LazyPart<T> {
  readonly #name: string
  #module: T | undefined

  /** `name` is that of the file that `load` imports. */
  constructor(name: string, load: () => Promise<T>) {
    this.#name = name
    preloads.push(async () => this.supply(await load()))
  }

  get isLoaded(): boolean {
    return this.#module !== undefined
  }

  supply(module: T): void {
    this.#module = module
  }

  get(): T {
    return (this.#module ??= loadFile(`./${this.#name}.cjs`) as T)
  }
}

/** For a bundle that has all parts in it, as that of a page, a vm context or another runtime does. */
export async function loadAllParts(): Promise<void> {
  for (const preload of preloads) await preload()
}
