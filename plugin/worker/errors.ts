import { Error } from '../text/builtins.js'

const ownErrors = new WeakSet<object>()

export function isOwnError(error: object): boolean {
  return ownErrors.has(error)
}

/** An error whose stack is that of `origin`, from the first frame outside this package. */
export function errorAt(origin: Error | undefined, lines: string[]): Error {
  const error = new Error(lines.join('\n'))
  ownErrors.add(error)
  const frames = (origin?.stack ?? '').split('\n').filter((line) => /:\d+:\d+\)?$/.test(line))
  const own = /[^\s(@]*[\\/]dist[\\/](?=[^\\/]*$)/.exec(frames[0] ?? '')?.[0]
  if (frames.length) {
    error.stack = [`Error: ${error.message}`, ...frames.filter((frame) => !own || !frame.includes(own))].join('\n')
  }
  return error
}
