import { posix } from 'node:path'
import { Problem } from '../../input/problem.js'
import type { GuidanceEvent } from '../../transcript/events.js'
import type { Workspace } from '../../workspace/workspace.js'
import type { InstalledGuidance } from '../agent.js'
import { filesUnder, namesAt, textAt, within } from '../files.js'
import { type Passage, withImports } from './imports.js'
import {
  COMMANDS_FOLDER,
  INSTRUCTION_FILES,
  readInstructions,
  RULES_FOLDER,
  SKILLS_FOLDER,
} from './layout.js'
import { commandsIn, type Skill, skillsIn } from './skills.js'

/** Words for the model, and the events that say which guidance they hold. */
export interface Loaded {
  text: string
  events: GuidanceEvent[]
}

interface ScopedRule {
  path: string
  home: string
  globs: string[]
}

/** Finds a workspace's instructions and skills for the built-in harness, and gives each out once. */
export class GuidanceLoader {
  readonly skills: Skill[] = []
  private readonly visited = new Set<string>()
  private readonly files = new Set<string>()
  private readonly texts = new Set<string>()
  private readonly scopedRules: ScopedRule[] = []

  constructor(
    private readonly workspace: Workspace,
    private readonly installed: readonly InstalledGuidance[],
    private readonly offersSkills: boolean,
    /** The files whose reading has brought up guidance in this conversation, relative to the root. */
    private readonly triggers: Set<string>,
  ) {}

  /** What holds from the root down to the agent's first folder, with the skills of plugins. */
  atStart(pluginSkills: readonly Skill[]): Loaded {
    const folders = this.enter(this.workspace.cwd)
    const passages = folders.flatMap((folder) => this.instructionsFor(folder))
    const skills = folders.toReversed().flatMap((folder) => this.skillsFor(folder))
    return this.present(passages, [...skills, ...pluginSkills])
  }

  /** Takes for given what earlier acts of the conversation came upon. */
  async recall(): Promise<void> {
    for (const file of this.triggers) await this.onReading(posix.join(this.workspace.root, file))
  }

  /** What holds for a file that the agent has read, and that it has not been given yet. */
  async onReading(file: string): Promise<Loaded> {
    const folders = within(this.workspace.cwd, file) ? this.enter(posix.dirname(file)) : []
    const passages = folders.flatMap((folder) => this.instructionsFor(folder))
    for (const { path, home, globs } of this.scopedRules) {
      const { default: picomatch } = await import('picomatch')
      const relative = within(home, file)
      if (relative && picomatch(globs, { dot: true })(relative)) passages.push(...this.passagesOf(path))
    }
    if (folders.length + passages.length > 0) this.triggers.add(posix.relative(this.workspace.root, file))
    const skills = folders.flatMap((folder) => this.skillsFor(folder))
    return this.present(passages, skills)
  }

  /** The folders from the root down to this one that are new to the agent and hold anything of interest. */
  private enter(folder: string): string[] {
    if (this.visited.has(folder) || within(this.workspace.root, folder) === undefined) return []
    this.visited.add(folder)
    const hasGuidance = namesAt(this.workspace, folder).some((name) =>
      /^(AGENTS|CLAUDE|\.claude|\.agents)/.test(name),
    )
    return [...this.enter(posix.dirname(folder)), ...(hasGuidance ? [folder] : [])]
  }

  private instructionsFor(home: string): Passage[] {
    const rules = [...filesUnder(this.workspace, posix.join(home, RULES_FOLDER))].filter((path) => {
      if (!path.endsWith('.md')) return false
      const { globs } = readInstructions(path, textAt(this.workspace, path) ?? '')
      if (globs.length > 0) this.scopedRules.push({ path, home, globs })
      return globs.length === 0
    })
    const files = INSTRUCTION_FILES.map((name) => posix.join(home, name))
    return [...files, ...rules].flatMap((path) => this.passagesOf(path))
  }

  private passagesOf(path: string): Passage[] {
    return withImports(path, (file, importer) => this.read(file, importer), this.files)
  }

  private read(file: string, importer?: string): string | undefined {
    const { root } = this.workspace
    const text = within(root, file) ? textAt(this.workspace, file) : undefined
    if (text !== undefined) return readInstructions(file, text).body
    const culprit = this.installed.find(({ path }) => posix.join(root, path) === importer)
    if (!culprit || !file.endsWith('.md')) return undefined
    const target = posix.relative(posix.dirname(posix.join(root, culprit.path)), file)
    throw new Problem(
      `the import "@${target}" never reached the model: neither the project nor the workspace has that file.`,
      'Correct the path, or put it in backticks if it is not an import.',
      { file: culprit.source },
    )
  }

  private skillsFor(home: string): Skill[] {
    const folders = [SKILLS_FOLDER.builtin, SKILLS_FOLDER.codex].map((folder) => posix.join(home, folder))
    const commands = commandsIn(this.workspace, posix.join(home, COMMANDS_FOLDER))
    return [...folders.flatMap((folder) => skillsIn(this.workspace, folder)), ...commands]
  }

  private present(passages: readonly Passage[], found: readonly Skill[]): Loaded {
    const sections: string[] = []
    const events: GuidanceEvent[] = []
    for (const { path, text } of passages) {
      const name = posix.relative(this.workspace.root, path)
      events.push({ type: 'guidance', kind: 'instructions', name })
      if (text && !this.texts.has(text)) sections.push(`Project instructions from ${name}:\n\n${text}`)
      this.texts.add(text)
    }
    const listed = this.learn(found).filter((skill) => skill.modelMayInvoke && this.offersSkills)
    if (listed.length > 0) {
      const lines = listed.map(({ name, description }) => `- ${name}: ${description}`)
      sections.push(
        `When one of these skills fits the task, load it with the Skill tool first:\n${lines.join('\n')}`,
      )
      events.push(...listed.map(({ name }) => ({ type: 'guidance', kind: 'skill-listed', name }) as const))
    }
    return { text: sections.join('\n\n'), events }
  }

  /** Of skills with one name the first is kept, and one that the scenario installed comes before any other. */
  private learn(found: readonly Skill[]): Skill[] {
    const installed = new Set(this.installed.map(({ path }) => posix.join(this.workspace.root, path)))
    const rank = (skill: Skill) => (installed.has(skill.folder) ? 0 : 1)
    const known = this.skills.length
    for (const skill of found.toSorted((a, b) => rank(a) - rank(b))) {
      if (!this.skills.some(({ name }) => name === skill.name)) this.skills.push(skill)
    }
    return this.skills.slice(known)
  }
}
