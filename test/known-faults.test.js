import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { fillScorecard } from '../src/scorecard/fill.js'
import { answer, cardOf, judgeReplying, rowOf, sceneOf } from './scorecard/stage.js'
import { folderWith } from './support/folders.js'
import { CHECKOUT, projectWith, serverWith } from './support/project.js'
import { needs } from './support/tools.js'

/** Faults that tools of this kind are prone to, each with the tests that rule it out, as "file: title". */
const SHOWN_BY = {
  'an undecided or self-contradicting judge passes the agent': [
    'scorecard/judge.test.js: is sent back once, then leaves the row unscored',
    'scorecard/judge.test.js: never passes by chance',
  ],
  'a judge that breaks down fails the agent': [
    'scorecard/judge.test.js: is unscored at $message',
    'cucumber/errors.test.js: leaves an error, and the agent is not run again',
  ],
  'the middle of a long transcript is hidden from the judge': [
    'scorecard/judge.test.js: reach every one of 10,000 events',
  ],
  "the agent's claims, or words in a result, sway the judge": [
    "scorecard/judge.test.js: says when it rests on the agent's words alone",
    'scorecard/judge.test.js: lets no text forge an event, a file or a section',
  ],
  'the judge brings standards of its own': ['known-faults.test.js: only the rows count'],
  'a call that was stopped counts as made': [
    'scorecard/judge.test.js: tells blocked and unanswered calls from those that ran',
    'checks/checks.test.js: a blocked call is only an attempt',
  ],
  "the developer's own guidance leaks into a trial": [
    "known-faults.test.js: the built-in harness loads the scenario's guidance alone",
    "clients/isolation.clients.js: loads nothing of the user's own or a parent folder's",
  ],
  'a verdict is given on guidance that never loaded': [
    'agent/guidance.test.js: is found before any model call',
    'agent-clients/faults.test.js: that never loads the guidance is an error',
  ],
  'the agent can look up the answers': [
    'cucumber/scenarios.test.js: neither the agent nor its code can read the project or a key',
    'cucumber/scenarios.test.js: has its history and none of the answers',
  ],
  "trials see each other's files": [
    'cucumber/scenarios.test.js: trials have a workspace each',
    'workspace/sandbox.test.js: home and temp last for one trial',
  ],
  'a spent quota reads as a regression': [
    'faults/outages.test.js: an exhausted quota stops the run, and fails no trial',
    'experiment/contrast.test.js: an outage is undecided, never a regression',
  ],
  'one stored answer stands in for many trials': [
    'recording/steps.test.js: each have a recording, and failures are kept like passes',
  ],
  'a perfect small sample is taken for proof': [
    'director/trials.test.js: the Wilson interval of 10 of 10 reaches down to 72%',
    'report/reports.test.js: give rates for several trials',
  ],
  "one characteristic worsens behind a scenario's pass": [
    'experiment/compare.test.js: a characteristic that changes while its scenario still passes is a finding',
  ],
  'a recording is replayed although an input changed': [
    'recording/inputs.test.js: whichever input changes, the step is never replayed',
    'recording/steps.test.js: of one arm serve no other',
  ],
  'a client or its children outlive the step': [
    'agent-clients/faults.test.js: that never exits after its result',
    'faults/containment.test.js: floods, forks, waits, links out and plants hooks',
  ],
  'the reports disagree about an undefined step or a broken hook': [
    'cucumber/user-code.test.js: scenarios outside `only` are left to plain Cucumber',
    'cucumber/user-code.test.js: what a per-trial step throws decides between failed and error',
  ],
  "evolve takes the agent's word that it has finished": [
    'evolve/refusals.test.js: a claim of success',
    'evolve/refusals.test.js: a test that never fails',
  ],
  "evolve's agent rewrites the test": ['evolve/refusals.test.js: an attempt on the frozen test'],
  'evolve lands work that nobody verified': [
    'evolve/guards.test.js: may not gain conflict markers',
    'evolve/orchestrate.test.js: tests again after a clean rebase',
    'evolve/refusals.test.js: leaves the code as it was',
  ],
  'evolve fails to undo refused work, and says nothing': [
    'evolve/faults.test.js: refused work was never in the checkout or on the branch',
    'evolve/faults.test.js: a branch that git will not move is an error',
  ],
  'evolve calls an empty or uncovered project finished': [
    'evolve/coverage/commands.test.js: exits 1 while a scenario is uncovered',
    'evolve/coverage/commands.test.js: is an error, and the status stays',
  ],
  'evolve misreports an issue, or trusts one that changed after approval': [
    'evolve/github/issues.test.js: other issues are declined or left',
    'evolve/github/tracker.test.js: a body edited since',
  ],
  "evolve runs a scenario's name as a command": ['evolve/evolve.test.js: runs no name as a command'],
}

test.each(Object.entries(SHOWN_BY))('has a test: %s', (_, tests) => {
  const missing = tests.filter((entry) => {
    const [file, title] = entry.split(/: (.*)/)
    // The table above quotes the titles of this file too.
    const source = readFileSync(join(CHECKOUT, 'test', file), 'utf8').replace(/^const SHOWN_BY[^]*?^\}/m, '')
    return !source.includes(title)
  })
  expect(missing).toEqual([])
})

test('only the rows count, whatever else the judge thinks', async () => {
  const reply = JSON.stringify({ verdict: 'fail', comment: 'It wrote no docs.', rows: [answer()] })
  const judge = judgeReplying(reply)
  const filled = await fillScorecard(cardOf(rowOf('It runs the tests')), sceneOf(), { minScore: 70, judge })
  expect(filled.verdict).toBe('passed')
})

test("the built-in harness loads the scenario's guidance alone", async (context) => {
  needs(context, 'bwrap')
  const stray = {
    'CLAUDE.md': 'Stray words.',
    'AGENTS.md': 'Stray words.',
    '.claude/CLAUDE.md': 'Stray words.',
    '.claude/skills/tdd/SKILL.md': '---\ndescription: Stray words.\n---\nStray words.',
  }
  const server = await serverWith()
  const project = projectWith({
    ...stray,
    'tdd/SKILL.md': '---\ndescription: For tests\n---\nThe copy under test.',
    'features/a.feature':
      'Feature: A\nScenario: S\nGiven the guidance "tdd"\nWhen /tdd\nThen the agent says "Done"',
  })
  const home = folderWith(stray)
  await project.cucumber([], { ...server.env, HOME: home, TMPDIR: home })
  const sent = JSON.stringify(server.requests)
  expect(sent).toContain('The copy under test.')
  expect(sent).not.toContain('Stray words.')
})
