import { Number } from '../text/builtins.js'

/** What Vitest's error for a timeout says. */
export interface TimeoutMessage {
  /** "Test", "Hook", or a phase of a hook. */
  subject: string
  timeout: number
  firstLine: string
}

const TIMED_OUT = /^(Test|Hook|The \w+ phase of "\w+" hook) timed out (?:in|after) ([\d.e+-]+)ms.*/

/** Undefined for any other error. */
export function readTimeoutMessage(message: string): TimeoutMessage | undefined {
  const [firstLine, subject, timeout] = TIMED_OUT.exec(message) ?? []
  return firstLine && subject ? { subject, timeout: Number(timeout), firstLine } : undefined
}
