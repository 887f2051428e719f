import { rmSync } from 'node:fs'
import { bun, chromium, deno, firefox, lavapipe, swiftShader, windowsNode } from '../../fixtures/support/machine.js'
import { prepareLine, scratchOf } from './project.js'

function skipping(message) {
  if (process.env.CI) throw new Error(`In CI no suite may be skipped. ${message}`)
  console.warn(message)
}

export function setup({ vitest }) {
  const hasMatrix = vitest.projects.some(({ name }) => name.startsWith('matrix'))
  if (!chromium || !swiftShader) {
    skipping('Skipping the GPU suites: run `apt-get install chromium libvulkan1`, or set CHROMIUM to its path.')
  } else if (hasMatrix && !lavapipe) {
    skipping(
      'Skipping the lavapipe test: install mesa-lavapipe from conda-forge, and set LAVAPIPE to its lvp_icd JSON file.',
    )
  }
  if (hasMatrix && !(bun && deno)) {
    skipping('Skipping Bun or Deno: put both on PATH, as `npm install --global bun deno` does.')
  }
  if (hasMatrix && !firefox) skipping('Skipping Firefox: put firefox, geckodriver and xvfb-run on PATH.')
  if (hasMatrix && !windowsNode) {
    skipping('Skipping Windows: run `.ci/set-up-wine FOLDER`, and set WINDOWS_NODE to that folder.')
  }
  rmSync(scratchOf(), { recursive: true, force: true })
  prepareLine()
}
