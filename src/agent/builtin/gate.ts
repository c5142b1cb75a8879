import type { Skill } from '../guidance/skills.js'
import type { Input } from './tools/tool.js'

/** Decides, for one act, which calls may run. */
export interface Gate {
  /** Whether the model is told of the tool at all. */
  offers(tool: string): boolean
  /** What the model is told when the call may not run. */
  denial(tool: string, input: Input): Promise<string | undefined>
  /** Applies the rules that a skill carries, for the rest of the act. */
  admit(skill: Skill): void
}

export const OPEN_GATE: Gate = { offers: () => true, denial: () => Promise.resolve(undefined), admit() {} }
