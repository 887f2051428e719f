// This runs for each test file, so the work is in a module that a worker loads only once.
import { runningVitest } from '../vitest/types.js'
import { installInNode } from './node.js'

await installInNode(runningVitest())
