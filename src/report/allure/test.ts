import { createHash, randomUUID } from 'node:crypto'
import type { ScenarioResult, TrialResult } from '../../director/result.js'
import { oneLine } from '../../input/escape.js'
import { describeRates, formatExplanation, formatTranscripts, type Explanation } from '../explanation.js'
import { formatCost, formatTokens } from '../format.js'
import type { Identity } from '../identity.js'
import { costOf, spanOf, standInsOf, stepsOf } from '../tally.js'
import { markdownOf } from '../transcripts.js'
import type { UserAttachment } from './folder.js'
import { detailsOf, parametersOf, STATUSES, timesOf, type AllureStep, type AllureTest } from './model.js'
import { allureStep, type Depth } from './steps.js'

/** Besides the shown trial, this many open into their calls and attachments. */
const TRIALS_IN_DEPTH = 4

/** The label of a test that stands for a fault of the run, and not for a scenario. */
export const RUN_ERROR_LABEL = 'rehearsalRunError'

function trialStep(trial: TrialResult, depth?: Depth): AllureStep {
  const head = {
    name: `Trial ${trial.number}`,
    status: STATUSES[trial.verdict],
    ...timesOf(trial.startedAt, trial.ms),
  }
  if (depth || trial.verdict !== 'passed') {
    return {
      ...head,
      statusDetails: detailsOf(trial.message),
      steps: trial.steps.map((step) => allureStep(step, depth)),
    }
  }
  const files = trial.steps.flatMap(({ transcript }) => (transcript ? [markdownOf(transcript)] : []))
  return { ...head, parameters: parametersOf({ transcripts: files.join('\n') }) }
}

/** Depth goes to one trial with the other verdict, to compare with, and then to those that did not pass. */
function otherTrials(result: ScenarioResult, depth: Depth): AllureStep[] {
  const [headline, ...characteristics] = describeRates(result)
  if (!headline) return []
  const others = result.trials.filter((_, index) => index !== result.shown)
  const contrast = others.find((trial) => trial.verdict !== result.verdict) ?? others[0]
  const deep = [
    contrast,
    ...others.filter((trial) => trial !== contrast && trial.verdict !== 'passed'),
  ].slice(0, TRIALS_IN_DEPTH)
  const status = STATUSES[result.verdict]
  return [
    {
      name: headline,
      status,
      steps: characteristics.map((line) => ({ name: line.trim(), status: 'skipped' })),
    },
    {
      name: `Other trials (trial ${result.trials[result.shown]?.number} is shown above)`,
      status,
      steps: others.map((trial) => trialStep(trial, deep.includes(trial) ? depth : undefined)),
    },
  ]
}

function labelsOf(result: ScenarioResult) {
  const feature = oneLine(result.feature || result.uri)
  const tags = new Set([...result.tags.map((tag) => oneLine(tag.replace(/^@/, ''))), ...standInsOf(result)])
  return [
    ...parametersOf({ feature, suite: feature, package: result.uri, framework: 'cucumber-rehearsal' }),
    ...[...tags].map((value) => ({ name: 'tag', value })),
    ...(result.uri ? [] : [{ name: RUN_ERROR_LABEL, value: 'true' }]),
  ]
}

/** These change from run to run, so they are kept out of the test's identity. */
function factsOf(result: ScenarioResult) {
  const cost = costOf(stepsOf(result))
  return parametersOf({
    source: standInsOf(result).join(', '),
    tokens: cost.turns > 0 ? formatTokens(cost) : undefined,
    cost: cost.turns > 0 ? formatCost(cost) : undefined,
  }).map((parameter) => ({ ...parameter, excluded: true }))
}

export function allureTest(
  result: ScenarioResult,
  about: Depth & { identity: Identity; explanation: Explanation; attachments: readonly UserAttachment[] },
): AllureTest {
  const { identity, explanation, folder } = about
  const steps = (result.trials[result.shown]?.steps ?? []).map((step) => allureStep(step, about))
  const id = createHash('sha256').update(identity.key).digest('hex').slice(0, 32)
  const { start = Date.now(), ms } = spanOf(result)
  const message = [formatExplanation(explanation, result.verdict), ...formatTranscripts(explanation)].join(
    '\n',
  )
  const standIns = standInsOf(result).map((kind) => ` (${kind})`)
  const test: AllureTest = {
    uuid: randomUUID(),
    testCaseId: id,
    historyId: id,
    name: oneLine(`${result.name} ${identity.example ?? ''}`, 400) + standIns.join(''),
    fullName: oneLine(result.uri ? `${result.uri}:${result.line}` : result.name, Infinity),
    status: STATUSES[result.verdict],
    statusDetails: detailsOf(message),
    stage: 'finished',
    ...timesOf(start, ms),
    labels: labelsOf(result),
    parameters: factsOf(result),
    steps: [...steps, ...otherTrials(result, about)],
  }
  for (const attachment of about.attachments) {
    const owner = steps[attachment.stepIndex ?? -1] ?? test
    owner.attachments = [...(owner.attachments ?? []), folder.attach(attachment)]
  }
  return test
}
