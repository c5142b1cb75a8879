import type { Reading } from '../guard.js'
import { patchOf } from '../patch.js'
import { type Sample, sampleOf } from '../sample.js'
import type { Troupe } from '../troupe.js'
import type { Attempt, Case, Diagnosis } from './case.js'
import { reasonOf } from './reasons.js'

export interface TriedEdit extends Pick<Attempt, 'round' | 'summary' | 'outcome'> {
  reason: string
  patch: string
  /** The step that the user would have to add. */
  step?: string
}

/** A case as plain data. The diagnosis is the proposer's; the rates are measured. */
export interface Finding extends Partial<Diagnosis> {
  scenario: string
  uri: string
  line: number
  outcome: Case['outcome']
  /** The edit that was accepted, or else one that works once a step is added. */
  change?: TriedEdit
  /** With a change, both are from its confirmation. */
  before?: Sample
  after?: Sample
  /** Every rate that was cleared before the change was accepted. */
  guarded: (Reading<string> & { scripted: boolean })[]
  /** The other edits. */
  attempts: TriedEdit[]
}

export function findingOf(
  { scenario, outcome, trials, diagnosis, attempts }: Case,
  { drafts, scripted }: Troupe,
): Finding {
  const { name, uri, line } = scenario.source
  const withOutcome = (wanted: Attempt['outcome']) => attempts.find((attempt) => attempt.outcome === wanted)
  const best = withOutcome('accepted') ?? withOutcome('needs a step')
  const tried = (attempt: Attempt): TriedEdit => ({
    round: attempt.round,
    summary: attempt.summary,
    outcome: attempt.outcome,
    reason: reasonOf(attempt),
    patch: patchOf(drafts.changesOf(attempt.draft, attempt.basis)),
    step: attempt.draft.step && `Given ${attempt.draft.step.text}`,
  })
  const measured =
    outcome === 'fixed by an earlier edit' ? { after: sampleOf(trials) } : { before: sampleOf(trials) }
  return {
    ...{ scenario: name, uri, line, outcome },
    ...(best?.diagnosis ?? diagnosis),
    ...(best ? { change: tried(best), before: best.before, after: best.after } : measured),
    guarded: (best?.guarded ?? []).map((reading) => ({
      ...reading,
      scenario: reading.scenario.source.name,
      scripted: scripted.has(reading.scenario.id),
    })),
    attempts: attempts.filter((attempt) => attempt !== best).map(tried),
  }
}
