import { FIXED_DATES } from '../workspace/commit.js'
import type { StageState } from './state.js'
import type { TrialSet } from './take.js'
import type { RehearsalWorld } from './world.js'

interface Live {
  state(): StageState
  signal(): AbortSignal
}

/** Gives `world` Rehearsal's members, except those that it has of its own. */
export function furnish(world: object, set: TrialSet, live: Live): void {
  const { workspace, record, plan } = set
  const members: Record<keyof RehearsalWorld, () => unknown> = {
    workspace: () => workspace.path,
    transcript: () => record.inView.flatMap(({ events }) => events),
    stage: () => live.state(),
    trial: () => set.number,
    parameters: () => structuredClone(set.stage.worldParameters),
    run: () => (command: string) =>
      workspace.run(command, {
        env: FIXED_DATES,
        signal: live.signal(),
        timeoutMs: plan.options.limits.seconds * 1000,
      }),
  }
  for (const [name, get] of Object.entries(members)) {
    if (name in world) continue
    // Support code that keeps its own value under one of these names goes on working.
    const set = (value: unknown) =>
      Object.defineProperty(world, name, { value, writable: true, enumerable: true })
    Object.defineProperty(world, name, { get, set, configurable: true })
  }
}
