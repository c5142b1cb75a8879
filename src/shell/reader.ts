import {
  type AndOr,
  type CompoundList,
  parse,
  type ParsedScript,
  type PipelineNode,
  type Statement,
} from 'unbash'
import { ANY_STATUS, catching, type Command, type Flow, HOME, perhaps, sequence } from './command-line.js'
import { inSubshell, type Setting } from './state.js'
import type { Expander } from './words.js'

export interface Surroundings {
  /** The absolute folder in which the line starts, and the root of its repository. */
  cwd?: string
  root?: string
  /** What the line printed, if it ran, which tells whether a `cd` failed. */
  output?: string
}

export type Node = ParsedScript | CompoundList | Statement | AndOr | PipelineNode

type Walk = (node: Node, setting: Setting, reader: Reader) => Flow

const MOST_CHARACTERS = 1_000_000
const MOST_STEPS = 10_000
const MOST_DEPTH = 100

/** Gathers what a walk over one line finds, and holds the walk to its limits. */
export class Reader {
  readonly commands: Command[] = []
  readonly unreadable: string[] = []
  #steps = 0
  #characters = 0

  constructor(
    readonly source: string,
    readonly surroundings: Surroundings,
    private readonly walker: Walk,
  ) {}

  walk(node: Node, setting: Setting): Flow {
    return this.walker(node, setting, this)
  }

  /** Whether the walk may take another step here. */
  allows({ depth }: Setting): boolean {
    return ++this.#steps <= MOST_STEPS && depth <= MOST_DEPTH
  }

  add(source: string, setting: Setting, details: Partial<Command> = {}): Command {
    const { shell, isPiped, isMuted, isLooped, startedBy, upstream } = setting
    const blank = { words: [], forms: [], assignments: [], redirections: [], isUnreadable: false }
    const command = {
      source,
      ...blank,
      cwd: shell.cwd,
      isPiped,
      isMuted,
      isLooped,
      startedBy,
      upstream,
      ...details,
    }
    this.commands.push(command)
    return command
  }

  /** Notes that a command may do anything, to the shell's variables too. */
  giveUpOn(command: Command, { shell }: Setting): void {
    command.isUnreadable = true
    this.unreadable.push(command.source)
    shell.variables.clear()
  }

  /** Stands in for source that is malformed or past a limit. */
  skip(setting: Setting): Flow {
    if (this.commands.at(-1)?.isUnreadable && this.#steps > MOST_STEPS) return ANY_STATUS
    const command = this.add(setting.source, setting)
    this.giveUpOn(command, setting)
    return { kind: 'command', command }
  }

  line(source: string, setting: Setting): Flow {
    this.#characters += source.length
    if (this.#characters > MOST_CHARACTERS) return this.skip({ ...setting, source })
    return this.script(parse(source), { ...setting, source })
  }

  script(script: ParsedScript, outer: Setting): Flow {
    const setting = { ...outer, source: script.source ?? outer.source }
    const flow = this.walk(script, setting)
    return script.errors?.length ? sequence(perhaps(flow), this.skip(setting)) : flow
  }

  /** Expands words in this setting, and adds the flows of their substitutions to `flows`. */
  expander(setting: Setting, flows: Flow[]): Expander {
    const { shell } = setting
    return {
      variable: (name) => {
        const folder = name === 'PWD' ? shell.cwd : name === 'HOME' ? HOME : undefined
        return shell.variables.get(name) ?? (folder ? [{ text: folder }] : undefined)
      },
      substitute: (script, how) => {
        const inner = inSubshell(setting, { isPiped: how === '<' })
        if (how !== '<' && how !== '>') inner.shell.errexit = false
        const before = this.commands.length
        const flow = catching('exit', this.script(script, inner))
        flows.push(how === 'perhaps' ? perhaps(flow) : flow)
        const found = this.commands.slice(before)
        const isOne = script.commands.length === 1 && script.commands[0]?.command.type !== 'AndOr'
        const last = isOne ? found.at(-1) : undefined
        return { last, output: last && found.length === 1 ? this.outputOf(last) : undefined }
      },
    }
  }

  /** The output of the few commands whose output is certain. */
  private outputOf({ words, redirections, cwd }: Command): string | undefined {
    const line = words.map(({ text }) => text).join(' ')
    const [{ operator = '', target = undefined } = {}, ...others] = redirections
    if (line === 'cat' && operator === '<<' && !target?.shape && others.length === 0) {
      return target?.text.replace(/\n+$/, '')
    }
    if (operator) return undefined
    return line === 'pwd'
      ? cwd
      : line === 'git rev-parse --show-toplevel'
        ? this.surroundings.root
        : undefined
  }
}
