import type { TrialResult } from './result.js'

/** A share with its 95% Wilson interval. `low` and `high` run from 0 to 1. */
export interface Rate {
  passed: number
  total: number
  low: number
  high: number
}

export interface Rates {
  scenario: Rate
  characteristics: (Rate & { characteristic: string })[]
}

const Z_95 = 1.959964

export function wilson(passed: number, total: number): { low: number; high: number } {
  if (total === 0) return { low: 0, high: 1 }
  const z2 = Z_95 ** 2
  const centre = (passed + z2 / 2) / (total + z2)
  const half = (Z_95 * Math.sqrt((passed * (total - passed)) / total + z2 / 4)) / (total + z2)
  return { low: passed === 0 ? 0 : centre - half, high: passed === total ? 1 : centre + half }
}

/** Such as `9/10 (90%, 59–99%)`. The interval is rounded outwards, so it never claims more than is known. */
export function formatRate(passed: number, total: number): string {
  if (total === 0) return '0/0'
  const { low, high } = wilson(passed, total)
  const share = Math.round((100 * passed) / total)
  return `${passed}/${total} (${share}%, ${Math.floor(100 * low)}–${Math.ceil(100 * high)}%)`
}

function rateOf(outcomes: readonly boolean[]): Rate {
  const passed = outcomes.filter(Boolean).length
  return { passed, total: outcomes.length, ...wilson(passed, outcomes.length) }
}

/** The same words in a later row of the scenario are another characteristic, told apart by a number. */
export function namesOf(rows: readonly { characteristic: string }[]): string[] {
  const seen = new Map<string, number>()
  return rows.map(({ characteristic }) => {
    const count = (seen.get(characteristic) ?? 0) + 1
    seen.set(characteristic, count)
    return count === 1 ? characteristic : `${characteristic} (${count})`
  })
}

/** Whether each characteristic was met in one trial. Unscored rows are left out. */
export function characteristicsOf(trial: TrialResult): Map<string, boolean> {
  const rows = trial.steps.flatMap((step) => step.rows ?? [])
  const met = new Map<string, boolean>()
  namesOf(rows).forEach((name, at) => {
    if (rows[at]?.verdict !== 'unscored') met.set(name, rows[at]?.verdict === 'met')
  })
  return met
}

/** An errored trial counts in no rate. */
export function ratesOf(trials: readonly TrialResult[]): Rates {
  const counted = trials.filter((trial) => trial.verdict !== 'error')
  const outcomes = new Map<string, boolean[]>()
  for (const [name, met] of counted.flatMap((trial) => [...characteristicsOf(trial)])) {
    if (!outcomes.get(name)?.push(met)) outcomes.set(name, [met])
  }
  return {
    scenario: rateOf(counted.map((trial) => trial.verdict === 'passed')),
    characteristics: [...outcomes].map(([characteristic, met]) => ({ characteristic, ...rateOf(met) })),
  }
}
