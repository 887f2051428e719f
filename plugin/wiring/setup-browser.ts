// Vite transforms a setup file afresh for each test file, so the work is in a module that it can cache.
import { afterAll, aroundEach, chai, expect, inject, TestRunner, vi } from 'vitest'
import { DecodedMap, getOriginalPosition } from 'vitest/internal/browser'
import type { PageApi } from '../vitest/browser/page.js'
import { installInPage } from './page.js'

const hot = (import.meta as ImportMeta & Pick<PageApi, 'hot'>).hot
await installInPage(
  { afterAll, aroundEach, chai, expect, inject, TestRunner, vi },
  { hot, DecodedMap, getOriginalPosition },
)
