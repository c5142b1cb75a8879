import type { Transcript } from '../transcript/events.js'
import type { CommandResult } from '../workspace/workspace.js'
import type { StageState } from './state.js'
import type { TrialSet } from './take.js'

/** `this` in steps and hooks. */
export interface RehearsalWorld {
  /** The absolute path of this trial's workspace. */
  readonly workspace: string
  /** The events of the agent under test so far: what a Then in this place would be shown. */
  readonly transcript: Transcript
  /** The Stage Director's state: each step's role, and whether it is waiting, acting or over. */
  readonly stage: StageState
  /** This trial's number, counted from 1. */
  readonly trial: number
  /** Cucumber's world parameters. */
  readonly parameters: Record<string, unknown>
  /** Runs a line of bash in the workspace's sandbox. Use it for anything that runs the agent's code. */
  run(command: string): Promise<CommandResult>
}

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
      workspace.run(command, { signal: live.signal(), timeoutMs: plan.options.limits.seconds * 1000 }),
  }
  for (const [name, get] of Object.entries(members)) {
    if (name in world) continue
    // Support code that keeps its own value under one of these names goes on working.
    const set = (value: unknown) =>
      Object.defineProperty(world, name, { value, writable: true, enumerable: true })
    Object.defineProperty(world, name, { get, set, configurable: true })
  }
}
