import type { GuidanceEvent } from '../../transcript/events.js'
import type { Backstage, Brief, Tool } from '../agent.js'
import { GuidanceLoader, type Loaded } from '../guidance/loader.js'
import type { StepLimits } from '../limits.js'
import { Desk } from './desk.js'
import { OPEN_GATE } from './gate.js'
import { codingPrompt } from './prompt.js'
import { Toolbox } from './toolbox.js'
import { bashTool } from './tools/bash.js'
import { editTool, readTool, writeTool } from './tools/files.js'
import { globTool } from './tools/glob.js'
import { grepTool } from './tools/grep.js'
import { invokedBy, skillTool } from './tools/skill.js'
import type { Runnable } from './tools/tool.js'

interface Occasion {
  limits: StepLimits
  isScripted: boolean
  /** The guidance that earlier acts gave the model. */
  loaded: readonly GuidanceEvent[]
}

interface Layout {
  system: string
  /** The guidance that `system` holds. */
  events: GuidanceEvent[]
  toolbox: Toolbox
  invoke: (prompt: string) => Promise<Loaded | undefined>
}

/** What an agent works with. It is laid out afresh for each act, since steps in between may have added to it. */
export class Kit {
  readonly desk?: Desk

  constructor(
    private readonly brief: Brief,
    private readonly backstage: Backstage,
  ) {
    this.desk = brief.workspace && new Desk(brief.workspace)
  }

  async layOut({ limits, loaded }: Occasion): Promise<Layout> {
    const { desk } = this
    const { setting, instructions = '', tools = [], tuning } = this.brief
    const gate = await Promise.resolve(OPEN_GATE)
    const contents = { lent: tools.map(borrowed), gate, desk, outputChars: tuning?.toolOutputChars }
    const noSkill = () => Promise.resolve(undefined)
    if (!desk)
      return {
        system: instructions,
        events: [],
        toolbox: new Toolbox({ ...contents, own: [] }),
        invoke: noSkill,
      }

    const guidance = setting && new GuidanceLoader(desk.workspace, setting.guidance, gate.offers('Skill'))
    const { text = '', events = [] } = guidance?.atStart([], loaded) ?? {}
    const shelf = { desk, gate, skills: guidance?.skills ?? [] }
    const own = [
      readTool(desk, guidance),
      writeTool(desk),
      editTool(desk),
      bashTool(desk),
      globTool(desk),
      grepTool(desk),
    ]
    return {
      system: [codingPrompt(desk.workspace), instructions, text].filter(Boolean).join('\n\n'),
      events,
      toolbox: new Toolbox({ ...contents, own: guidance ? [...own, skillTool(shelf)] : own }),
      invoke: guidance ? (prompt) => invokedBy(prompt, shelf, limits) : noSkill,
    }
  }

  close(): Promise<void> {
    return Promise.resolve()
  }
}

function borrowed(tool: Tool): Runnable {
  return { ...tool, uncut: true, run: (input, { signal }) => tool.run(input, signal) }
}
