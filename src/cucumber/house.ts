import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { play } from '../director/play.js'
import type { Progress, ScenarioResult } from '../director/result.js'
import { runFolder, Stage } from '../director/stage.js'
import { Problem } from '../input/problem.js'
import type { Env } from '../options/options.js'
import { Casting } from '../plan/casting.js'
import type { Plan } from '../plan/plan.js'
import { planScenario } from '../plan/planner.js'
import type { Assignment, RunSettings } from './assignment.js'
import { cuedByCucumber, cuedByScheduler, type Cues } from './cues.js'
import type { Library } from './internals.js'
import { INTERRUPTED, watchForStop } from './interrupts.js'
import { supportIn } from './user-support.js'

/** What the plugin knows. A worker has none of it, and plays each scenario as it gets it. */
export interface Programme {
  assignments: Assignment[]
  env: Env
  onProgress: (progress: Progress) => void
}

/** The plays of one process: Cucumber's coordinator, or one of its workers. */
export class House {
  programme?: Programme
  interrupted = false
  private open?: { stage: Stage; casting: Casting; unwatch?: () => void }
  private readonly plans = new Map<string, Plan>()
  private readonly playing = new Map<string, Promise<ScenarioResult>>()
  private readonly results = new Map<string, ScenarioResult>()

  constructor(readonly library: Library) {}

  /** The first call comes after the user's BeforeAll hooks, and starts every scenario that can play ahead. */
  async cuesFor(assignment: Assignment, world: object, worldParameters: object): Promise<Cues> {
    const { id, run } = assignment
    if (!this.open) {
      this.open = this.openFor(run, worldParameters)
      for (const upcoming of this.programme?.assignments ?? []) this.start(upcoming, this.open)
    }
    const plan = this.plans.get(id) ?? this.start(assignment, this.open)
    const played = this.playing.get(id)
    this.plans.delete(id)
    this.playing.delete(id)
    return played ? cuedByScheduler(played) : cuedByCucumber(plan, this.open.stage, world)
  }

  /** Leaves a result where the plugin will look for it. */
  handOver({ id, run }: Assignment, result: ScenarioResult): void {
    if (this.programme) this.results.set(id, result)
    else writeFileSync(handOverPath(run, id), JSON.stringify(result))
  }

  collect({ id, run }: Assignment): ScenarioResult | undefined {
    const kept = this.results.get(id)
    const path = handOverPath(run, id)
    if (this.results.delete(id) || !existsSync(path)) return kept
    const result = JSON.parse(readFileSync(path, 'utf8')) as ScenarioResult
    rmSync(path)
    return result
  }

  interrupt(): void {
    this.interrupted = true
    this.open?.stage.stop(INTERRUPTED)
  }

  /** Aborts what plays ahead and waits for its Finally steps. */
  async cancel(): Promise<void> {
    this.open?.stage.stop(new Error('an earlier scenario ended the run.'))
    const abandoned = [...this.playing.values()]
    this.playing.clear()
    await Promise.all(abandoned)
  }

  async close(): Promise<void> {
    await this.cancel()
    const { open } = this
    this.open = undefined
    open?.unwatch?.()
    await open?.stage.close()
  }

  private openFor(run: RunSettings, worldParameters: object) {
    const { env = process.env, onProgress } = this.programme ?? {}
    const stage = new Stage({ ...run, env, worldParameters, onProgress, shared: !this.programme })
    if (this.interrupted) stage.stop(INTERRUPTED)
    return {
      stage,
      casting: new Casting(run.projectRoot, env, supportIn(this.library, run.projectRoot)),
      unwatch: this.programme ? undefined : watchForStop(run, () => this.interrupt()),
    }
  }

  private start(
    { id, run, source }: Assignment,
    { stage, casting }: { stage: Stage; casting: Casting },
  ): Plan {
    const plan = planScenario(source, run.options, casting)
    this.plans.set(id, plan)
    if (plan.inStep) return plan
    const played = play(plan, stage)
    this.playing.set(id, played)
    void played.then((result) => stage.report({ type: 'scenario-ended', result }))
    return plan
  }
}

function handOverPath({ projectRoot, runId }: RunSettings, id: string): string {
  return join(projectRoot, runFolder(runId), `${id}.json`)
}

let house: House | undefined

/** The plugin and the step definitions meet here, once Cucumber has loaded the support code. */
export function openHouse(library: Library): void {
  house = new House(library)
}

export function theHouse(): House {
  if (house) return house
  throw new Problem(
    "Cucumber did not load Rehearsal's step definitions.",
    'Keep the requireModule list that rehearsal() returns.',
  )
}
