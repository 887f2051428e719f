// This runs for each test file, so the work is in a module that Node can cache.
import { installInNode } from './node.js'

await installInNode()
