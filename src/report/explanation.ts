import { formatRate, ratesOf, type Rate, type Rates } from '../director/rates.js'
import type { ScenarioResult, StepResult } from '../director/result.js'
import { oneLine, printable } from '../input/escape.js'
import type { Evidence, RowResult } from '../scorecard/scorecard.js'
import { describeCall } from '../transcript/calls.js'
import { abridge, indent } from './format.js'
import { markdownOf, type Citation, type SavedTranscripts } from './transcripts.js'

const EVIDENCE_SHOWN = 5

/** Whether a row came out as its author wants, which under `Expect: unmet` is unmet. */
export function isAsWanted(row: RowResult): boolean {
  return row.verdict === (row.expected ?? 'met')
}

export function titleOfRow(row: RowResult): string {
  const plain = { met: 'Met', unmet: 'Unmet', unscored: 'Unscored' }
  const expected = { ...plain, met: 'Met, but expected to be unmet', unmet: 'Unmet, as expected' }
  const score = row.score === undefined ? '' : ` (scored ${row.score})`
  return `${(row.expected ? expected : plain)[row.verdict]}${score}: ${oneLine(row.characteristic, 400)}`
}

export function citationOf(evidence: Evidence, step: StepResult, transcripts?: SavedTranscripts) {
  return evidence.event === undefined ? undefined : transcripts?.locate(step.judged ?? [], evidence.event)
}

/** An event is given by its number in the file that is named, where a reader can look it up. */
export function describeEvidence(evidence: Evidence, step: StepResult, citation?: Citation): string {
  const call = evidence.call ?? (citation?.call && describeCall(citation.call.call))
  const number = citation?.number ?? evidence.event
  const file = citation && (step.judged?.length ?? 0) > 1 ? ` of ${citation.file}` : ''
  const where = number === undefined ? evidence.file : `event ${number}${file}`
  const quote = call?.includes(evidence.quote) ? '' : `"${oneLine(evidence.quote, 300)}"`
  const blocked = citation?.call?.outcome === 'blocked' ? ' (blocked)' : ''
  const what = [call && oneLine(call) + blocked, quote].filter(Boolean).join(' → ')
  return where === undefined ? what : `${oneLine(where, 400)}: ${what}`
}

function describeRow(row: RowResult, step: StepResult, transcripts?: SavedTranscripts): string {
  const evidence = row.evidence
    .slice(0, EVIDENCE_SHOWN)
    .map((each) => describeEvidence(each, step, citationOf(each, step, transcripts)))
  const more = row.evidence.length - evidence.length
  const lines = [oneLine(row.reason, 600), ...evidence, more > 0 ? `and ${more} more` : '']
  return [titleOfRow(row), ...lines.filter(Boolean).map((line) => indent(line))].join('\n')
}

export function describeScenarioRate({ passed, total }: Rate, trials: number): string {
  return `Trials passed: ${formatRate(passed, total)}${trials > total ? `, and ${trials - total} in error` : ''}`
}

export function describeCharacteristicRate(rate: Rates['characteristics'][number]): string {
  return `Met in ${formatRate(rate.passed, rate.total)}: ${oneLine(rate.characteristic)}`
}

export function describeRates({ trials }: ScenarioResult): string[] {
  if (trials.length < 2) return []
  const { scenario, characteristics } = ratesOf(trials)
  const each = characteristics.map((rate) => indent(describeCharacteristicRate(rate)))
  return [describeScenarioRate(scenario, trials.length), ...each]
}

/** Why a scenario did not pass, in printable text. The console, JUnit and Allure all use these words. */
export interface Explanation {
  /** The scenario's own message. */
  message: string
  /** Each characteristic that went wrong in the shown trial, with its evidence. */
  rows: string[]
  transcripts: string[]
}

export function explain(result: ScenarioResult, transcripts?: SavedTranscripts): Explanation {
  const trial = result.trials[result.shown]
  const steps = result.verdict === 'passed' ? [] : (trial?.steps ?? [])
  const faulty = steps.filter((step) => step.status === 'failed' || step.status === 'error')
  const message =
    result.message ?? (result.verdict === 'passed' ? '' : (trial?.message ?? faulty[0]?.message))
  const rows = faulty.flatMap((step) =>
    (step.rows ?? []).filter((row) => !isAsWanted(row)).map((row) => describeRow(row, step, transcripts)),
  )
  const paths = faulty.flatMap((step) => [
    ...(step.judged ?? []),
    // A judge's own transcript matters only when the judge is what went wrong.
    ...(step.transcript && !(step.judged && step.status === 'failed') ? [step.transcript] : []),
  ])
  return {
    message: printable(abridge(message ?? '', 4000)).trim(),
    rows,
    transcripts: [...new Set(paths)].map((path) => printable(markdownOf(path))),
  }
}

/** A failure leads with the characteristics, and an error with its cause. */
export function formatExplanation(
  { message, rows }: Explanation,
  verdict: ScenarioResult['verdict'],
): string {
  return (verdict === 'failed' ? [...rows, message] : [message, ...rows]).filter(Boolean).join('\n')
}

export function formatTranscripts({ transcripts }: Explanation): string[] {
  return transcripts.map((path) => `Transcript: ${path}`)
}
