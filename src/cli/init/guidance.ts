import { basename, dirname, join } from 'node:path'
import { globSync } from 'tinyglobby'
import { flagField, readFrontmatter, textField } from '../../agent/guidance/frontmatter.js'
import { readText } from '../../input/text.js'
import { attempt, realPath } from '../../workspace/paths.js'

const INSTRUCTIONS = ['AGENTS.md', 'CLAUDE.md', '.claude/CLAUDE.md']
const NOT_GUIDANCE = ['node_modules', '.git', '.venv', 'vendor', 'dist', 'fixtures', 'reports', 'worktrees']
const RULE = /\b(always|never|must|do not|don['’]t|only|before|after|use|run|prefer|avoid|keep)\b/i

export interface Skill {
  /** Its folder, relative to the project root. */
  path: string
  /** What a harness calls it. */
  name: string
  description?: string
  /** Whether only a user may invoke it. */
  isManual: boolean
}

export interface Instructions {
  path: string
  /** Its lines that read as rules. */
  rules: string[]
}

export function instructionsIn(root: string): Instructions[] {
  return INSTRUCTIONS.filter((path) => realPath(join(root, path))).map((path) => ({
    path,
    rules: rulesIn(readText(root, path)),
  }))
}

/** List items and paragraphs, less code, headings and tables. */
function rulesIn(text: string): string[] {
  const prose = readFrontmatter(text).body.replace(/^ *(```|~~~)[^]*?^ *\1|<!--[^]*?-->|^ *[#|@].*/gm, '\n')
  return prose
    .split(/\n\s*\n|^[ \t]*(?:[-*+]|\d+[.)])\s+/m)
    .map((part) => part.replace(/\s+/g, ' ').trim())
    .filter((part) => part.length <= 300 && !part.endsWith(':') && RULE.test(part))
}

/** One of each name, since a skill is often kept for two clients. */
export function skillsIn(root: string): Skill[] {
  const ignore = NOT_GUIDANCE.map((name) => `**/${name}/**`)
  const files = globSync('**/SKILL.md', { cwd: root, dot: true, deep: 6, ignore }).sort()
  const skills = files.flatMap((file) => attempt(() => skillAt(root, dirname(file))) ?? [])
  return skills.filter((skill, at) => skills.findIndex(({ name }) => name === skill.name) === at)
}

export function skillAt(root: string, path: string): Skill {
  const document = readFrontmatter(readText(root, join(path, 'SKILL.md')))
  return {
    path,
    name: path === '.' ? (textField(document, 'name') ?? basename(root)) : basename(path),
    description: textField(document, 'description'),
    isManual: flagField(document, 'disable-model-invocation') === true,
  }
}
