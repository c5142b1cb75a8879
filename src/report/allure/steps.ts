import type { StepResult } from '../../director/result.js'
import { oneLine } from '../../input/escape.js'
import type { Evidence, RowResult } from '../../scorecard/scorecard.js'
import { citationOf, describeEvidence, isAsWanted, titleOfRow } from '../explanation.js'
import { formatCost, formatTokens } from '../format.js'
import { markdownOf, type SavedTranscripts } from '../transcripts.js'
import { callStep, callSteps } from './calls.js'
import type { AllureFolder } from './folder.js'
import { detailsOf, parametersOf, STATUSES, timesOf, type AllureStatus, type AllureStep } from './model.js'

const EVIDENCE_SHOWN = 20

/** What it takes to open a trial's steps into their calls and attachments. */
export interface Depth {
  transcripts: SavedTranscripts
  folder: AllureFolder
}

/** A row that cost points, or went unscored, in a step that passed all the same is grey and not red. */
function statusOfRow(row: RowResult, step: StepResult): AllureStatus {
  if (isAsWanted(row)) return 'passed'
  if (step.status === 'passed') return 'skipped'
  return row.verdict === 'unscored' ? 'broken' : 'failed'
}

function evidenceStep(evidence: Evidence, step: StepResult, status: AllureStatus, depth?: Depth): AllureStep {
  const citation = citationOf(evidence, step, depth?.transcripts)
  const call = citation?.call && callStep(citation.call)
  const name = describeEvidence(evidence, step, citation)
  const quote = name.includes(evidence.quote) ? [] : parametersOf({ quote: evidence.quote })
  const blocked = citation?.call?.outcome === 'blocked' ? ' (blocked)' : ''
  return { ...call, name: name + blocked, status, parameters: [...quote, ...(call?.parameters ?? [])] }
}

function rowStep(row: RowResult, step: StepResult, depth?: Depth): AllureStep {
  const status = statusOfRow(row, step)
  const steps = row.evidence.slice(0, EVIDENCE_SHOWN).map((each) => evidenceStep(each, step, status, depth))
  const more = row.evidence.length - steps.length
  return {
    name: titleOfRow(row),
    status,
    parameters: parametersOf({
      reason: row.reason,
      'decided by': row.by === 'judge' && step.source !== 'live' ? `judge (${step.source})` : row.by,
      weight: row.weight === 'required' ? undefined : row.weight,
      'minimum score': row.minScore,
    }),
    steps: more > 0 ? [...steps, { name: `… and ${more} more, in results.json`, status: 'skipped' }] : steps,
  }
}

function factsOf(step: StepResult) {
  const { source, provider, model, harness, clientVersion, effort, spending, score, minScore } = step
  const spent = source === 'scripted' ? undefined : spending
  return {
    source: source === 'code' ? undefined : source,
    model: model && provider ? `${model} (${provider})` : (model ?? provider),
    harness: [harness, clientVersion].filter(Boolean).join(' '),
    effort,
    tokens: spent && formatTokens(spent),
    [source === 'replayed' ? 'cost when recorded' : 'cost']: spent && formatCost(spent),
    score: score === undefined ? undefined : `${Number(score.toFixed(1))}, where ${minScore} passes`,
  }
}

function callsIn({ transcript }: StepResult, { transcripts }: Depth): AllureStep[] {
  if (!transcript) return []
  const saved = transcripts.read(transcript)
  if (saved) return callSteps(saved.calls, markdownOf(transcript))
  return [{ name: `The transcript ${oneLine(transcript, 400)} could not be read`, status: 'skipped' }]
}

function attachmentsOf({ transcript, diff, scorecard, rows }: StepResult, { folder }: Depth) {
  const title = rows ? "The judge's transcript" : 'Transcript'
  return [
    ...(scorecard ? folder.attachMarkdown('Scorecard', scorecard) : []),
    ...(transcript ? folder.attachMarkdown(title, markdownOf(transcript)) : []),
    ...(diff ? folder.attachDiff(diff) : []),
  ]
}

/** An agent's step opens into its calls, and a Then into its rows. Without `depth`, no file is read. */
export function allureStep(step: StepResult, depth?: Depth): AllureStep {
  const label = step.source === 'scripted' || step.source === 'replayed' ? ` (${step.source})` : ''
  const rows = step.rows?.map((row) => rowStep(row, step, depth))
  const transcript = depth ? undefined : step.transcript && markdownOf(step.transcript)
  return {
    name: oneLine(`${step.keyword} ${step.text}`, 400) + label,
    status: STATUSES[step.status],
    statusDetails: detailsOf(step.message),
    ...timesOf(step.startedAt, step.ms),
    parameters: parametersOf({ ...factsOf(step), transcript }),
    steps: rows ?? (depth && callsIn(step, depth)),
    attachments: depth && attachmentsOf(step, depth),
  }
}
