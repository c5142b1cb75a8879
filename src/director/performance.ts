import type { Agent, Brief } from '../agent/agent.js'
import type { Model } from '../model/model.js'
import { type Ending, TRANSCRIPT_VERSION } from '../transcript/events.js'
import type { Transcriber } from '../transcript/transcriber.js'
import type { StepResult } from './result.js'
import type { Take } from './take.js'
import { accountOf } from './timekeeper.js'

/** One model's part in one step, from the start of its transcript to the end. */
export class Performance {
  private readonly transcriber: Transcriber
  private readonly path: string
  private ending: Ending = { kind: 'error', message: 'the step was cut short.' }

  constructor(
    private readonly take: Take,
    { harness, cast, effort, workspace }: Brief,
  ) {
    const { set, step, index } = take
    const { transcriber, path } = set.papers.transcriber(index)
    this.transcriber = transcriber
    this.path = path
    transcriber.record({
      type: 'start',
      version: TRANSCRIPT_VERSION,
      role: step.role,
      harness,
      provider: cast.provider,
      model: cast.id,
      effort,
      root: workspace?.root,
      cwd: workspace?.cwd,
    })
  }

  async ask(agent: Agent, prompt: string, script?: Model): Promise<Ending> {
    this.take.set.onLive?.()
    this.ending = await agent.act(prompt, { transcript: this.transcriber, signal: this.take.signal, script })
    return this.ending
  }

  end(): Partial<StepResult> {
    const { transcriber, path, take } = this
    transcriber.record({ type: 'end', ending: this.ending })
    transcriber.close()
    take.set.record.transcripts.push({ role: take.step.role, events: transcriber.events, path })
    return { ...accountOf(transcriber.events), transcript: path }
  }
}
