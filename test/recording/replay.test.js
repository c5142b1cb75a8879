import { expect, test } from 'vitest'
import { inRoles } from '../support/project.js'
import { needs } from '../support/tools.js'
import { bash, call, feature, replying, scenario, suiteWith } from './support.js'

const FEATURE = 'features/a.feature'

test('a second run calls no model, in any role, and gives the same verdicts', async (context) => {
  needs(context, 'bwrap', 'git')
  const steps = [
    'Given the fixture "app"',
    'And the workspace is tidy',
    'And the command "echo more > b.txt && git add b.txt && git commit -m more" has run',
    'When the agent does its task',
    'Then the work is good',
    'And the command "git log -1 --format=%s | grep -x Work && git diff-index --quiet HEAD && git fsck" succeeds',
    'And the file "a.txt" contains "changed"',
    'And the file "out/built" exists',
    'Finally the notes are removed',
  ]
  const suite = await suiteWith(
    {
      [FEATURE]: feature(`@trials:2\n${scenario('Works', ...steps)}`),
      'fixtures/app/a.txt': 'a\n',
      'fixtures/app/.gitignore': 'out\n',
    },
    inRoles(
      replying(
        call('Write', { file_path: 'a.txt', content: 'changed\n' }),
        bash('mkdir out; date +%N > out/built; git commit -am Work'),
      ),
    ),
  )
  const first = await suite.run()
  expect(first.verdicts, first.output).toEqual(['passed'])
  expect(first.sources).toEqual(Array(2).fill(Array(4).fill('live')))
  const recorded = suite.text()

  for (const again of [await suite.run(), await suite.replay()]) {
    expect(again.sources, JSON.stringify(again.stepsOf())).toEqual(Array(2).fill(Array(4).fill('replayed')))
    expect([again.calls, again.verdicts, again.results.cost.turns], again.output).toEqual([0, ['passed'], 0])
  }
  expect(suite.text()).toBe(recorded)
})
