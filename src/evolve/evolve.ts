import { keyOf } from './job.js'
import type { Outcome } from './outcome.js'
import { queueAt, troubleAt } from './pick.js'
import type { Run } from './run.js'
import { workOn } from './work.js'

export interface Scope {
  /** Go on until every uncovered scenario has been tried once. */
  all?: boolean
  /** Only the scenario with this name, or with this `feature / name`. */
  scenario?: string
}

/** Repairs the suite if it fails, and says whether other work can now be built on the branch. */
export async function repairFirst(run: Run, outcomes: Outcome[]): Promise<boolean> {
  const trouble = await troubleAt(run, await run.cleanTip())
  if (trouble === undefined) return true
  run.assertCast()
  const outcome = await workOn(run, { trouble })
  if (outcome) outcomes.push(outcome)
  else run.progress.say('The suite fails, and another run is repairing it')
  return outcome?.status === 'landed' || outcome?.status === 'overtaken'
}

/** Builds one scenario, or all of them in turn, and adds each outcome to the list. It stops at an error. */
export async function evolve(run: Run, { all, scenario: name }: Scope, outcomes: Outcome[]): Promise<void> {
  const tried = new Set<string>()
  // A missing key or a wrong name should not wait for the suite to run.
  if ((await queueAt(run, await run.cleanTip(), name)).length > 0) run.assertCast()
  while (await repairFirst(run, outcomes)) {
    const scenario = (await queueAt(run, await run.repository.tip(), name)).find(
      (each) => !tried.has(keyOf(each)),
    )
    if (!scenario) break
    tried.add(keyOf(scenario))
    run.assertCast()
    const outcome = await workOn(run, { scenario })
    if (!outcome) continue
    outcomes.push(outcome)
    if (outcome.status === 'error' || !all) break
    await run.publish()
  }
}
