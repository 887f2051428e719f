/// <reference lib="esnext.disposable" preserve="true" />

/** Undoes what a call installed. It also works with `using`. */
export interface Handle extends Disposable {
  dispose(): void
}

// Where the runtime lacks the symbol, transpiled `using` looks for the registered one.
const DISPOSE: typeof Symbol.dispose = (Symbol.dispose ?? Symbol.for('Symbol.dispose')) as typeof Symbol.dispose

export function handle(undo: () => void): Handle {
  let disposed = false
  function dispose(): void {
    if (disposed) return
    disposed = true
    undo()
  }
  return { dispose, [DISPOSE]: dispose } as unknown as Handle
}
