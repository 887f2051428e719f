// Projects that a baseline guards.
import { expect } from 'vitest'
import { makeProject } from './cases.js'

export const FILE = 'compile-clock.baseline.json'
/** A wide margin, so that only a fault can be suspect. */
const baseline = { minMs: 250, samples: 1 }
export const guarded = ({ options, ...settings } = {}) =>
  makeProject({ copy: ['baseline'], options: { baseline, ...options }, ...settings })
export const withFault = (project, fault, args = []) => project.run(args, { VITE_FAULT: fault })
export const fails = (pattern) => ({ code: 1, stderr: expect.stringMatching(pattern) })

export async function recorded(settings) {
  const project = guarded(settings)
  const { code, output } = await project.run(['--update'])
  expect(code, output).toBe(0)
  return project
}
