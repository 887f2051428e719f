// Fails a test file after it has run, so that every reporter, watch mode and its `u` key know of it.
import type { RunnerTestFile } from 'vitest'
import type { TestModule } from 'vitest/node'

const NAME = 'BaselineError'

const fileOf = (module: TestModule): RunnerTestFile => Reflect.get(module, 'task') as RunnerTestFile

export function failFile(module: TestModule, message: string): void {
  const file = fileOf(module)
  const error = { name: NAME, message, stack: `${NAME}: ${message}`, stacks: [] }
  file.result = { ...file.result, state: 'fail', errors: [...(file.result?.errors ?? []), error] }
}

/** Takes back the failure that a shard has put into its blob, because the merge judges anew. */
export function clearFailure(module: TestModule): void {
  const { result, tasks } = fileOf(module)
  if (!result?.errors?.some(({ name }) => name === NAME)) return
  const errors = result.errors.filter(({ name }) => name !== NAME)
  result.errors = errors.length ? errors : undefined
  if (!errors.length && tasks.every((task) => task.result?.state !== 'fail')) result.state = 'pass'
}
