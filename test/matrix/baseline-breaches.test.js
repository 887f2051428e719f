import { expect, test } from 'vitest'
import { fails, FILE, recorded, withFault } from '../support/baseline.js'
import { NODE_AND_CHROMIUM } from '../support/cases.js'

test.for(NODE_AND_CHROMIUM)(
  'in $where it is recorded, holds, and fails on a broken cache, a slower test and a slower compile',
  async ({ browser }) => {
    const project = await recorded({ browser })
    const text = project.read(FILE)
    expect(text).not.toMatch(project.root)
    expect(Object.values(project.json(FILE).files)).toMatchObject([{ compiles: 2 }, { compiles: 2, recompiles: 0 }])
    expect(await project.run(['-t', 'again|large', '--sequence.shuffle.tests'])).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(
        /counts of .* were not judged in full.*\n.*The baseline holds for 4 tests in 2 files/,
      ),
    })

    expect(await withFault(project, 'blur cache', ['blur'])).toMatchObject(
      fails(
        /blur.test.js: compiles grew from 2 to 3\n +blur at baseline\/kernels.js:\d+: 2 to 3, of which 1 is a recompile\n.*recompiles grew from 0 to 1\n.*vitest run --update/,
      ),
    )
    const slow = await withFault(project, 'sharpen large', ['sharpen'])
    expect(slow).toMatchObject(
      fails(
        /sharpen large: run time grew from \S+ to \S+, mostly busy in:\n +\S+ at (support\/time|baseline\/kernels).js:\d+ \(\d+%\)/,
      ),
    )
    expect(slow.stdout.match(/✓.*sharpen large/g)).toHaveLength(1)
    expect(slow.stdout).toMatch(/Tests +3 passed \(3\)/)
    expect(await withFault(project, 'blur compiler', ['blur'])).toMatchObject(
      fails(/compile time grew.*\n +blur at baseline/),
    )
    expect(project.read(FILE)).toBe(text)
  },
)
