import { playPhase } from './agents/phase.js'
import { type Phase, promptFor } from './agents/prompts.js'
import type { Account } from './agents/sitting.js'
import { Checkout } from './checkout.js'
import { checkGreen } from './gates/green.js'
import type { Refusal } from './gates/hand-in.js'
import { land } from './gates/land.js'
import { acceptRed, checkRed, proveRed, type Red } from './gates/red.js'
import { review } from './gates/review.js'
import { isTestSide } from './guards/tests.js'
import type { Job, SavedJob } from './job.js'
import { factsOf } from './outcome.js'
import { backgroundOf } from './pick.js'
import { PLAN } from './records/files.js'
import type { Scenario } from './spec/read.js'

/** How often work may be sent back from landing before it counts as failed. */
const MOST_RETURNS = 3
/** Each is a mount of its own. Past this many the guard alone holds older tests. */
const MOST_READ_ONLY = 100

export type Verdict = { commit: string } | Refusal | { overtaken: true }

/** Takes one job through the gates that it has yet to pass. An outage or a broken machine throws a Problem. */
export class Pipeline {
  /** The phase in hand, or the one in which the job ended. */
  phase = 'plan'
  private desk?: Checkout

  constructor(
    private readonly account: Account,
    private readonly job: Job,
    private readonly saved: SavedJob,
  ) {}

  async play(): Promise<Verdict> {
    try {
      return (await this.prepare()) ?? (await this.finish())
    } finally {
      await this.clearDesk()
    }
  }

  private async prepare(): Promise<Refusal | undefined> {
    const { scenario, plan, red } = this.job
    if (!scenario) return undefined
    const unplanned = plan === undefined ? await this.through('plan', () => this.plan()) : undefined
    return unplanned ?? (red ? undefined : this.through('red', () => this.red(scenario)))
  }

  private async finish(): Promise<Verdict> {
    const { job, account } = this
    for (let returns = 0; ; returns++) {
      const phase = returns > 0 || (job.red && job.trouble) ? 'resolve' : 'green'
      const refused =
        (job.passed ? undefined : await this.through(phase, () => this.green(phase))) ??
        (job.passed === 'review' ? undefined : await this.through('review', () => this.review()))
      if (refused) return refused
      this.phase = 'land'
      account.run.progress.show(account.title, 'landing')
      const landing = await land(account.run, job, () => factsOf(account))
      if (landing.kind === 'landed') return { commit: landing.commit }
      if (landing.kind === 'overtaken') return { overtaken: true }
      if (returns === MOST_RETURNS) return { refusal: job.trouble ?? '' }
      this.saved.save(job)
    }
  }

  private async through(
    phase: string,
    gate: () => Promise<Refusal | undefined>,
  ): Promise<Refusal | undefined> {
    this.phase = phase
    const refused = await gate()
    if (!refused) this.saved.save(this.job)
    return refused
  }

  /** The agents' checkout, at the latest work. */
  private async seat(): Promise<Checkout> {
    const { run } = this.account
    const { draft, frozen, start } = this.job
    await this.desk?.moveTo(draft)
    this.desk ??= await Checkout.open(run, draft, (await run.surveys.of(start)).spec.settings)
    // The draft's manifest may be in conflict.
    await this.desk.furnish(frozen)
    return this.desk
  }

  private async clearDesk(): Promise<void> {
    await this.desk?.remove()
    this.desk = undefined
  }

  private async prompt(phase: Phase): Promise<string> {
    return promptFor(phase, this.job, await backgroundOf(this.account.run, this.job))
  }

  private async plan(): Promise<Refusal | undefined> {
    const { account, job } = this
    const desk = await this.seat()
    desk.worktree.put(PLAN, undefined)
    const gate = async () => {
      // Whatever else it wrote is dropped, which git does only for what it has captured.
      await desk.capture()
      job.plan = desk.worktree.read(PLAN)?.trim() || undefined
      if (job.plan) account.write(PLAN, `${job.plan}\n`)
      return job.plan ? undefined : { refusal: `There is no ${PLAN}, or it is empty.` }
    }
    const prompt = await this.prompt('plan')
    return playPhase(account, job, { phase: 'plan', prompt, desk, gate })
  }

  private async red(scenario: Scenario): Promise<Refusal | undefined> {
    const { account, job } = this
    const desk = await this.seat()
    let red: Red | undefined
    const gate = async () => {
      const found = await checkRed(account.run, job, scenario, desk)
      if ('refusal' in found) return found
      red = found
      return undefined
    }
    const prompt = await this.prompt('red')
    const refused = await playPhase(account, job, { phase: 'red', prompt, desk, gate })
    if (!red) return refused
    const unproved = red.wasMet ? await this.prove(red, desk) : undefined
    if (!unproved) acceptRed(job, red)
    return unproved
  }

  private prove(red: Red, { settings }: Checkout): Promise<Refusal | undefined> {
    const { account, job } = this
    return Checkout.with(account.run, red.commit, settings, async (copy) => {
      await copy.furnish()
      copy.frozen.push(red.file)
      const prompt = promptFor('break', { ...job, red }, {})
      const gate = () => proveRed(account.run, job, red, copy)
      const refused = await playPhase(account, job, { phase: 'break', prompt, desk: copy, gate })
      return (
        refused && { refusal: `The test passed at once, and was never seen to fail.\n${refused.refusal}` }
      )
    })
  }

  private async green(phase: 'green' | 'resolve'): Promise<Refusal | undefined> {
    const { account, job } = this
    const { run } = account
    if (phase === 'resolve') await this.clearDesk()
    const desk = await this.seat()
    const gate = () => checkGreen(run, job, desk)
    // A test of behaviour that was there already needs no code, unless the checks say otherwise.
    if (phase === 'green' && job.red?.wasMet && !(await gate())) return undefined
    const tests = [...(job.red ? [job.red.file] : []), ...(await run.history.files(job.frozen)).keys()]
    desk.frozen.push(
      ...[...new Set(tests)]
        .filter((path) => isTestSide(path) && !job.conflicts.includes(path))
        .slice(0, MOST_READ_ONLY),
    )
    return playPhase(account, job, { phase, prompt: await this.prompt(phase), desk, gate })
  }

  private async review(): Promise<Refusal | undefined> {
    const { config, history } = this.account.run
    const isWanted = config.review && (await history.edits(this.job.start, this.job.draft)).length > 0
    const vetoed = isWanted ? await review(this.account, this.job) : undefined
    if (!vetoed) this.job.passed = 'review'
    return vetoed
  }
}
