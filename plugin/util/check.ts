// Checks of what users pass in. Each error names the value and what is allowed.
import { brief } from './format.js'

export const PREFIX = '[compile-clock]'

export interface Rule {
  allows: (value: unknown) => boolean
  wanted: string
}

export function show(value: unknown): string {
  if (typeof value === 'string') return `"${brief(JSON.stringify(value).slice(1, -1))}"`
  if (typeof value === 'function') return 'a function'
  if (typeof value === 'bigint') return `${value}n`
  if (typeof value !== 'object' || value === null) return String(value)
  return Array.isArray(value) ? 'an array' : isThenable(value) ? 'a promise' : 'an object'
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as { then?: unknown } | null | undefined)?.then === 'function'
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

export const BOOLEAN: Rule = { allows: (value) => typeof value === 'boolean', wanted: 'true or false' }
export const STRING: Rule = { allows: (value) => typeof value === 'string', wanted: 'a string' }
export const KIND: Rule = {
  allows: (value) => STRING.allows(value) && value !== '',
  wanted: 'a string that is not empty',
}
export const STRINGS: Rule = {
  allows: (value) => Array.isArray(value) && value.every(KIND.allows),
  wanted: 'an array of strings that are not empty',
}
export const FUNCTION: Rule = { allows: (value) => typeof value === 'function', wanted: 'a function' }
export const OBJECT: Rule = { allows: isRecord, wanted: 'an object' }
export const MS: Rule = {
  allows: (value) => typeof value === 'number' && value >= 0,
  wanted: 'a number of ms, 0 or more',
}

export function wholeNumber(least: number): Rule {
  return {
    allows: (value) => Number.isInteger(value) && (value as number) >= least,
    wanted: `a whole number, ${least} or more`,
  }
}

export function oneOf(choices: readonly string[]): Rule {
  return { allows: (value) => choices.includes(value as string), wanted: `one of ${choices.join(', ')}` }
}

export function check(name: string, value: unknown, { allows, wanted }: Rule): void {
  if (!allows(value)) throw new TypeError(`${PREFIX} ${name} must be ${wanted}, but is ${show(value)}.`)
}

/** Checks an options object: every key is known, and every value but `undefined` follows its rule. */
export function checkOptions(where: string, options: unknown, rules: Record<string, Rule>, path = ''): void {
  if (!isRecord(options)) return check(`The options of ${where}`, options, OBJECT)
  for (const key in options) {
    const rule = Object.hasOwn(rules, key) ? rules[key] : undefined
    if (!rule) {
      throw new TypeError(
        `${PREFIX} ${where} has no option ${show(path + key)}. Use one of: ${Object.keys(rules).join(', ')}.`,
      )
    }
    const value = options[key]
    if (value !== undefined && !rule.allows(value)) check(`Option "${path}${key}" of ${where}`, value, rule)
  }
}
