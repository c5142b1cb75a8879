import { Problem } from '../input/problem.js'
import type { PlannedStep } from './plan.js'
import type { ScenarioSource } from './source.js'

/** Refuses a step that cannot stand after the `earlier` ones. */
export function assertInOrder(step: PlannedStep, earlier: PlannedStep[], source: ScenarioSource): void {
  const { role, part } = step
  const follows = (before: string) => earlier.some((other) => other.role === before)
  if (role === 'Finally' && step.inBackground) {
    throw new Problem(
      'a Finally in a Background would run before the scenario.',
      'Move it to the end of each scenario.',
    )
  }
  const closing = part.by === 'scorecard' && part.closing
  const byCode = part.by === 'user' || part.by === 'cucumber'
  if (role !== 'Finally' && follows('Finally') && !closing && !(byCode && role === 'Then')) {
    throw new Problem(
      `a ${role} step cannot follow Finally.`,
      role === 'Then' ? 'Move it up, or begin it with "we should see that".' : 'Move it up.',
    )
  }
  if (part.by !== 'scorecard' || follows('When') || (closing && earlier.length > 0)) return
  if (part.card.rows.some((row) => row.check?.needs !== 'workspace')) {
    const remedy = `Put a When step before this ${role === 'Then' ? 'Then' : 'check'}.`
    throw new Problem('there is no transcript to judge yet.', remedy, { file: source.uri, line: step.line })
  }
}
