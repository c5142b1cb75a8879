import { expect, onTestFinished, test } from 'vitest'
import { startModelServer } from '../support/model-server.js'
import { judged, projectWith, serverWith } from '../support/project.js'
import { seededRandom } from '../support/random.js'
import { needs } from '../support/tools.js'
import { processesUnder } from './processes.js'

/** `FLAKY_TRIALS=1000` is the full size. It adds stalls, each of which takes 15 s or more to tell. */
const TRIALS = Number(process.env.FLAKY_TRIALS ?? 60)
const FAULTS = [
  { status: 429, headers: { 'retry-after': '0' } },
  { status: 529 },
  { status: 500 },
  { fault: 'cut' },
  { fault: 'bad-json' },
  ...(process.env.FLAKY_TRIALS ? [{ fault: 'stall' }] : []),
]

const scenario = (task) => `
  Scenario: ${task}
    When ${task}
    Then the file "a.txt" contains "right"
    And the note is right`

test(
  'a server that fails one call in five changes no verdict, and nothing is left behind',
  { timeout: 120_000 + TRIALS * 1000 },
  async (context) => {
    needs(context, 'bwrap')
    const random = seededRandom(8)
    let [faults, writes] = [0, 0]
    function reply({ wantsJson, prompt, turn }) {
      if (random() < 0.2) return FAULTS[faults++ % FAULTS.length]
      if (wantsJson) return judged(!prompt.includes('write a shoddy note'))
      if (turn > 0) return { say: 'Done.' }
      const content = prompt.includes('shoddy') ? 'wrong' : 'right'
      const command = `sleep 600 & echo ${content} > a.txt`
      const call =
        writes++ % 20 === 0
          ? { tool: 'Bash', input: { command } }
          : { tool: 'Write', input: { file_path: 'a.txt', content } }
      return { calls: [call] }
    }
    const server = await startModelServer(reply, { keep: false })
    onTestFinished(() => server.close())
    const project = projectWith(
      {
        'features/a.feature': `Feature: A${scenario('write a fine note')}${scenario('write a shoddy note')}`,
      },
      { trials: TRIALS / 2, recordings: 'off' },
    )
    const run = await project.cucumber([], server.env)

    const seen = run.results.scenarios.map(({ trials }) =>
      trials.map(({ steps }) => steps.map(({ status }) => status).join()),
    )
    expect(seen).toEqual(
      ['passed,passed,passed', 'passed,failed,failed'].map((each) => Array(TRIALS / 2).fill(each)),
    )
    expect(writes).toBe(TRIALS)
    expect(faults).toBeGreaterThan(TRIALS / 2)
    expect([project.leftBehind(), processesUnder(project)]).toEqual([[], []])
  },
)

test.for([
  [
    'opus',
    400,
    { type: 'invalid_request_error', message: 'Your credit balance is too low to access the API.' },
  ],
  ['openai:gpt-5', 429, { code: 'insufficient_quota', message: 'You exceeded your current quota.' }],
])('an exhausted quota stops the run, and fails no trial (%s)', async ([When, status, error], context) => {
  needs(context, 'bwrap')
  const server = await serverWith(() =>
    server.requests.length > 3 ? { status, body: { error } } : { say: 'Done.' },
  )
  const feature = 'Feature: A\nScenario: S\nWhen it works\nThen the agent says "Done"'
  const project = projectWith(
    { 'features/a.feature': feature },
    { trials: 50, concurrency: 2, models: { When } },
  )
  const run = await project.cucumber([], server.env)

  expect(run.verdicts).toEqual(['error'])
  expect(run.results.scenarios[0].trials.map(({ verdict }) => verdict)).not.toContain('failed')
  expect(server.requests.length).toBeLessThanOrEqual(5)
  expect(run.stdout).toContain(error.message)
})
