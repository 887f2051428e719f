// This runs for each test file, so the work is in a module that Node can cache.
import { afterAll, aroundEach, chai, expect, inject, TestRunner, vi } from 'vitest'
import { install } from './install.js'

await install({ afterAll, aroundEach, chai, expect, inject, TestRunner, vi })
