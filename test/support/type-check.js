import { join } from 'node:path'
import { expect } from 'vitest'
import { exec, ROOT } from './project.js'

/** Type-checks `files` of a project strictly. Errors inside other people's packages are theirs. */
export async function expectTypesHold(project, files, compilerOptions) {
  const options = {
    strict: true,
    noEmit: true,
    target: 'es2022',
    lib: ['es2022'],
    types: [],
    module: 'nodenext',
    ...compilerOptions,
  }
  project.write({ 'tsconfig.json': JSON.stringify({ compilerOptions: options, files }) })
  const { stdout, stderr } = await exec(
    process.execPath,
    [join(ROOT, 'node_modules/typescript/bin/tsc'), '--pretty', 'false', '--listFiles'],
    { cwd: project.root },
  )
  const errors = stdout
    .split('\n')
    .filter((line) => /error TS/.test(line) && !/^\S*node_modules\/(?!vitest-compile-clock)/.test(line))
  expect([...errors, stderr].join('\n').trim()).toBe('')
  expect(stdout).toMatch('vitest-compile-clock/dist/types/')
}
