import { formatPlace } from '../../input/problem.js'
import { describeReading } from '../guard.js'
import type { Subject } from '../lab.js'
import type { Needs } from './needs.js'
import type { Part } from './parts.js'

/** What one scenario showed of the parts that it is given. */
export interface Inquest extends Needs {
  subject: Subject
  parts: Part[]
}

export interface CoveredPart extends Omit<Part, 'depth'> {
  /** `duplicate`: it covers for a needed part, and can go only because that one stays. */
  status: 'needed' | 'duplicate' | 'untested' | 'undecided'
  /** The names of the scenarios that need it. */
  neededBy: string[]
  /** What the status rests on, a sentence each. */
  reasons: string[]
}

/** Adds the scenarios up. A part is spared only if every scenario that is given it held without it. */
export function coverageOf(parts: readonly Part[], inquests: readonly Inquest[]) {
  const views = inquests.map((each) => ({ ...each, given: new Set(each.parts), gone: new Set(each.spared) }))
  const entries = parts.map((part) => {
    const { depth, ...plain } = part
    const said = views
      .filter(({ given }) => given.has(part))
      .map((view) => statementOn(part, view, view.gone))
    const status = (['needed', 'undecided', 'duplicate'] as const).find((one) =>
      said.some((each) => each.status === one),
    )
    const alike = said.filter((each) => each.status === status)
    const covered: CoveredPart = {
      ...plain,
      status: status ?? 'untested',
      neededBy: status === 'needed' ? alike.map(({ scenario }) => scenario) : [],
      reasons: alike.map(({ reason }) => reason),
    }
    return [part, { part: covered, isSpared: status === undefined || status === 'duplicate' }] as const
  })
  return new Map(entries)
}

function statementOn(part: Part, { subject, needed, isSteady }: Inquest, gone: ReadonlySet<Part>) {
  const scenario = subject.source.name
  const say = (status: CoveredPart['status'], reason = '') => ({ scenario, status, reason })
  const need = needed.find((each) => each.part === part)
  if (need) {
    const others =
      need.coveredBy && (need.coveredBy.map(formatPlace).join(', ') || 'other text that covers for it')
    const fall = describeReading(need.reading, scenario)
    return say('needed', others ? `Without both this and ${others}, ${fall}.` : `Without it, ${fall}.`)
  }
  const kept = needed.find(({ coveredBy }) => coveredBy?.includes(part))
  if (kept)
    return say('duplicate', `For "${scenario}", it and ${formatPlace(kept.part)} cover for each other.`)
  if (gone.has(part)) return say('untested')
  const why = isSteady
    ? 'could neither be shown to need it nor to hold without it'
    : 'fails too often to tell'
  return say('undecided', `"${scenario}" ${why}.`)
}
