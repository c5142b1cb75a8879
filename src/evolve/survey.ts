import { Checkout } from './checkout.js'
import { type Coverage, coverageOf } from './coverage/coverage.js'
import type { Run } from './run.js'
import { readSpec, type Scenario, type Spec } from './spec/read.js'

/** What a commit's spec asks, and how much of that its tests cover. */
export interface Survey {
  spec: Spec
  coverage: Coverage
}

const REMEMBERED = 32

/** Reads commits, never a folder in which the user or an agent may be at work. */
export class Surveys {
  private readonly known = new Map<string, Promise<Survey>>()

  constructor(private readonly run: Run) {}

  /** `fresh` is a checkout of the commit in which nothing has run yet. */
  of(commit: string, fresh?: Checkout): Promise<Survey> {
    const read = ({ worktree: { path } }: Checkout) => {
      const spec = readSpec(path, this.run.specFile)
      return Promise.resolve({ spec, coverage: coverageOf(path, spec) })
    }
    const make = () => (fresh ? read(fresh) : Checkout.with(this.run, commit, this.run.settings, read))
    return this.remember(commit, this.known.get(commit) ?? make())
  }

  remember(commit: string, survey: Promise<Survey>): Promise<Survey> {
    this.known.set(commit, survey)
    for (const oldest of this.known.keys()) if (this.known.size > REMEMBERED) this.known.delete(oldest)
    return survey
  }
}

/** How the scenario stands in this survey, wherever it has moved. Undefined when it is gone or reworded. */
export function standingOf({ coverage }: Survey, { feature, name, text, line }: Scenario) {
  const same = coverage.scenarios.filter(
    (each) => each.name === name && each.feature === feature && each.text === text,
  )
  return same.find((each) => each.line === line) ?? same[0]
}
