import { repairFirst } from './evolve.js'
import { ordered, type Slot } from './order.js'
import type { Outcome } from './outcome.js'
import { queueAt } from './pick.js'
import type { Run } from './run.js'
import type { Scenario } from './spec/read.js'
import { workOn } from './work.js'

export interface Schedule {
  by: 'model' | 'spec'
  slots: Slot[]
  /** How many of them this run takes. */
  taken: number
}

/** A round is one scenario for each agent. With `all` there are as many rounds as it takes. */
export async function schedule(run: Run, { all }: { all?: boolean }): Promise<Schedule> {
  const tip = await run.repository.tip()
  const { slots, by } = await ordered(run, tip, await queueAt(run, tip))
  const { maxParallelAgents, maxRounds } = run.config
  return { by, slots, taken: Math.min(slots.length, all ? Infinity : maxParallelAgents * maxRounds) }
}

/** Builds scenarios side by side, and adds each outcome to the list. After an error it starts no more. */
export async function orchestrate(run: Run, scope: { all?: boolean }, outcomes: Outcome[]): Promise<void> {
  if ((await queueAt(run, await run.cleanTip())).length > 0) run.assertCast()
  // The order does not depend on the suite, so the model is asked while that runs.
  const [repaired, planned] = [repairFirst(run, outcomes), schedule(run, scope)]
  await Promise.allSettled([repaired, planned])
  const [isSound, { slots: waiting, taken }] = await Promise.all([repaired, planned])
  if (!isSound) return
  const running = new Map<Scenario, Promise<void>>()
  const errors: unknown[] = []
  let left = taken

  const start = async ({ scenario }: Slot) => {
    const outcome = await workOn(run, { scenario })
    if (!outcome) return void left++
    outcomes.push(outcome)
    await run.publish()
  }
  const isReady = ({ after }: Slot) =>
    !after.some((other) => running.has(other) || waiting.some(({ scenario }) => scenario === other))

  // No agent waits for the slowest of its round.
  for (;;) {
    const mayStart = errors.length === 0 && !outcomes.some(({ status }) => status === 'error')
    const hasRoom = mayStart && running.size < run.config.maxParallelAgents
    const next = hasRoom ? waiting.slice(0, left).find(isReady) : undefined
    if (next) {
      waiting.splice(waiting.indexOf(next), 1)
      left--
      const work = start(next).catch((error: unknown) => void errors.push(error))
      running.set(
        next.scenario,
        work.finally(() => running.delete(next.scenario)),
      )
    } else if (running.size > 0) await Promise.race(running.values())
    else break
  }
  if (errors.length > 0) throw errors[0]
}
