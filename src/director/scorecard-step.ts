import type { Agent, Brief } from '../agent/agent.js'
import { createAgent } from '../agent/harness.js'
import { scriptedModel } from '../model/script.js'
import { harnessFor } from '../plan/casting.js'
import type { ScorecardPart } from '../plan/plan.js'
import { fillScorecard } from '../scorecard/fill.js'
import { scriptedAnswer } from '../scorecard/judge/scripted.js'
import { scorecardMarkdown } from '../scorecard/markdown.js'
import type { FilledScorecard, Judge, Scene } from '../scorecard/scorecard.js'
import { asExpected } from '../scorecard/verdict.js'
import { Performance } from './performance.js'
import type { StepTranscript } from './record.js'
import type { Outcome, Take } from './take.js'

const DIRECTORS_LOG = 'stage-director.log'

/** A Then, or a check under another keyword. */
export async function playScorecard(take: Take, part: ScorecardPart): Promise<Outcome> {
  const { set, step, index } = take
  const { options, shouldFail } = set.plan
  const seen = part.closing ? [...set.record.transcripts] : set.record.inView
  const scene = sceneOf(take, seen, part.closing)
  const bench = part.judge && benchFor(take, part.judge, scene)
  let filled: FilledScorecard
  let account: Partial<Outcome> | undefined
  try {
    filled = await fillScorecard(part.card, scene, { minScore: options.minScore, judge: bench?.judge })
  } finally {
    account = await bench?.rise()
  }
  if (step.role === 'Given' || step.role === 'Finally')
    return { ...account, ...asCondition(filled, step.role) }
  const { verdict, ...card } = shouldFail ? asExpected(filled) : filled
  return {
    ...account,
    ...card,
    status: verdict,
    judged: seen.map(({ path }) => path),
    scorecard: set.papers.write(index, '.scorecard.md', scorecardMarkdown({ verdict, ...card })),
  }
}

/** An unmet condition says nothing of the agent, so it is an error and counts in no characteristic's rate. */
function asCondition({ verdict, rows }: FilledScorecard, role: 'Given' | 'Finally'): Outcome {
  if (verdict === 'passed') return { status: 'passed' }
  const found = rows.flatMap(({ reason, evidence }) => [reason, ...evidence.map(({ quote }) => quote)])
  return {
    status: 'error',
    message: `the ${role === 'Given' ? 'precondition' : 'check'} does not hold: ${found.join('\n')}`,
  }
}

function sceneOf({ set, signal }: Take, seen: StepTranscript[], closing: boolean): Scene {
  const { work, cues } = set.record
  return {
    transcript: seen.flatMap(({ events }) => events),
    workspace: set.workspace,
    changes: work && (() => Promise.resolve(work.changes)),
    diff: work && (() => Promise.resolve(work.diff)),
    guidancePaths: set.dressing.setting.guidance.map(({ path }) => path),
    reference: set.dressing.reference,
    documents: closing ? { [DIRECTORS_LOG]: cues.join('\n') } : undefined,
    projectRoot: set.stage.projectRoot,
    commandTimeoutMs: set.plan.options.limits.seconds * 1000,
    signal,
  }
}

/** A judge that costs nothing, and leaves no transcript, unless it is asked something. */
function benchFor(take: Take, { cast, script }: NonNullable<ScorecardPart['judge']>, scene: Scene) {
  const { options } = take.set.plan
  let sitting: { agent: Agent; performance: Performance } | undefined
  const judge: Judge = (asked, rows) => {
    const brief: Brief = {
      ...asked,
      harness: harnessFor('Then', cast, options),
      cast,
      limits: options.limits,
    }
    const { agent, performance } = (sitting = {
      agent: createAgent(brief, take.set.stage),
      performance: new Performance(take, brief),
    })
    return (prompt) =>
      performance.ask(agent, prompt, script && scriptedModel([{ say: scriptedAnswer(script, rows, scene) }]))
  }
  async function rise() {
    await sitting?.agent.close()
    return sitting?.performance.end()
  }
  return { judge, rise }
}
