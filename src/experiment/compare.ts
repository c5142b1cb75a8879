import { createHash } from 'node:crypto'
import { Problem } from '../input/problem.js'
import { plural } from '../input/text.js'
import type { Spending } from '../transcript/spending.js'
import type { Arm } from './arm.js'
import { type BaselineEntry, readBaseline } from './baseline.js'
import { type Conditions, conditionsOf } from './conditions.js'
import { contrast, type Design, designFor, isChange, isExplained, type Measure } from './contrast.js'
import { type Exhibit, exhibitsFor } from './exhibits.js'
import { characteristicsIn, type Lab, type Planned } from './lab.js'

export interface ComparedScenario {
  name: string
  uri: string
  line: number
  /** The scenario first, then each characteristic. */
  measures: Measure[]
  base: Conditions
  candidate: Conditions
  error?: string
}

export interface RateFinding extends Measure {
  scenario: string
  uri: string
  line: number
  /** A trial in which it was unmet and one in which it was met, each from the arm where that is commoner. */
  failing?: Exhibit
  passing?: Exhibit
}

/** The arms did not have the same guidance, so a change cannot be put down to anything else alone. */
export interface GuidanceFinding {
  change: 'guidance changed'
  scenario: string
  characteristic: null
  files: string[]
}

export interface Comparison {
  version: 1
  date: string
  verdict: 'regressed' | 'undecided' | 'improved' | 'no change seen'
  arms: Record<'base' | 'candidate', { label: string; storedAt?: string }>
  design: Design
  findings: (RateFinding | GuidanceFinding)[]
  scenarios: ComparedScenario[]
  leftOut: string[]
  /** What live calls cost, in all roles. */
  spent: Spending
}

type Arms = Record<'base' | 'candidate', Arm>
type Entrant = Planned | BaselineEntry

/** Sets two arms side by side over the lab's subjects. */
export async function compare(lab: Lab, arms: Arms, margin?: number): Promise<Comparison> {
  const { projectRoot } = lab.stage
  if (arms.candidate.baseline)
    throw new Problem('a stored baseline can only be the base.', 'Write --base baseline.')
  const stored = arms.base.baseline === undefined ? undefined : readBaseline(projectRoot, arms.base.baseline)
  const bases = new Map<string, Entrant>((stored ?? lab.plansUnder(arms.base)).map((base) => [base.id, base]))
  const leftOut = [...lab.leftOut]
  const pairs = lab.plansUnder(arms.candidate).flatMap((candidate) => {
    const base = bases.get(candidate.id)
    const { uri, line } = candidate.plan.source
    if (!base) leftOut.push(`${uri}:${line}: the baseline does not have it.`)
    return base ? [{ base, candidate, characteristics: sharedCharacteristics(base, candidate, leftOut) }] : []
  })
  if (pairs.length === 0)
    throw new Problem('the baseline has none of the selected scenarios.', 'Run: npx rehearse baseline')

  const design = designFor(
    pairs.reduce((sum, pair) => sum + 1 + pair.characteristics.length, 0),
    margin,
  )
  const { runUsd } = lab.project.options.limits
  lab.say(
    `Comparing ${plural(pairs.length, 'scenario')}: ${design.looks[0]} to ${design.looks.at(-1)} trials an arm each, for at most $${runUsd}.`,
  )
  const outcomes = await Promise.all(pairs.map((pair) => compareOne(lab, arms, pair, design)))
  const scenarios = outcomes.map(({ scenario }) => scenario)
  const storedAt =
    stored &&
    [
      ...new Set(
        stored.map(({ date, commit }) =>
          [date, commit?.replace(/(?<=^\w{10})\w+/, '')].filter(Boolean).join(', '),
        ),
      ),
    ].join('; ')
  return {
    version: 1,
    date: new Date().toISOString().slice(0, 10),
    verdict: verdictOf(scenarios),
    arms: { base: { label: arms.base.label, storedAt }, candidate: { label: arms.candidate.label } },
    design,
    findings: outcomes.flatMap(({ findings }) => findings),
    scenarios,
    leftOut,
    spent: lab.spent,
  }
}

/** A row that was added or reworded since a baseline has nothing to be compared with. */
function sharedCharacteristics(base: Entrant, { plan }: Planned, leftOut: string[]): string[] {
  return characteristicsIn(plan).filter((name) => {
    const isShared =
      'plan' in base || base.rates.characteristics.some(({ characteristic }) => characteristic === name)
    if (!isShared)
      leftOut.push(`${plan.source.uri}:${plan.source.line}: the baseline has no rate for "${name}".`)
    return isShared
  })
}

interface Pair {
  base: Entrant
  candidate: Planned
  characteristics: string[]
}

async function compareOne(lab: Lab, arms: Arms, { base, candidate, characteristics }: Pair, design: Design) {
  const player = (side: keyof Arms, { plan }: Planned) =>
    lab.player(plan, `${side}-${createHash('sha256').update(arms[side].label).digest('hex').slice(0, 8)}`)
  const sides = {
    base: 'plan' in base ? player('base', base) : base.rates,
    candidate: player('candidate', candidate),
  }
  const played = await contrast(sides, characteristics, design)
  const { name, uri, line } = candidate.plan.source
  const { measures, error } = played
  const scenario: ComparedScenario = {
    ...{ name, uri, line, measures, error },
    base: 'plan' in base ? conditionsOf(base.plan, played.base) : base.conditions,
    candidate: conditionsOf(candidate.plan, played.candidate),
  }
  lab.ended(name, verdictOf([scenario]))
  const findings: Comparison['findings'] = reported(measures)
    .filter(isChange)
    .map((measure) => ({ scenario: name, uri, line, ...measure, ...exhibitsFor(measure, played) }))
  const [was, is] = [scenario.base.guidance, scenario.candidate.guidance]
  const files = Object.keys({ ...was, ...is }).filter((file) => was[file] !== is[file])
  if (files.length > 0)
    findings.push({ scenario: name, characteristic: null, change: 'guidance changed', files })
  return { scenario, findings }
}

/** The measures that say something of their own. */
export function reported(measures: Measure[]): Measure[] {
  return measures.filter((measure) => !isExplained(measure, measures))
}

function verdictOf(scenarios: ComparedScenario[]): Comparison['verdict'] {
  const changes = scenarios.flatMap(({ measures, error }) => [
    ...reported(measures).map(({ change }) => change),
    ...(error ? ['undecided'] : []),
  ])
  return (
    (['regressed', 'undecided', 'improved'] as const).find((change) => changes.includes(change)) ??
    'no change seen'
  )
}
