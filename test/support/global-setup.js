import { rmSync } from 'node:fs'
import { chromium, lavapipe, swiftShader } from '../../fixtures/support/machine.js'
import { prepareLine, scratchOf } from './project.js'

function skipping(message) {
  if (process.env.CI) throw new Error(`In CI no suite may be skipped. ${message}`)
  console.warn(message)
}

export function setup() {
  if (!chromium || !swiftShader) {
    skipping('Skipping the GPU suites: run `apt-get install chromium libvulkan1`, or set CHROMIUM to its path.')
  } else if (!lavapipe) {
    skipping(
      'Skipping the lavapipe test: install mesa-lavapipe from conda-forge, and set LAVAPIPE to its lvp_icd JSON file.',
    )
  }
  rmSync(scratchOf(), { recursive: true, force: true })
  prepareLine()
}
