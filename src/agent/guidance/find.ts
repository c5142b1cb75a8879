import { readdirSync } from 'node:fs'
import { basename, dirname, join, posix, relative, resolve } from 'node:path'
import { Problem } from '../../input/problem.js'
import { nearest } from '../../input/suggest.js'
import { readText } from '../../input/text.js'
import type { InstalledGuidance } from '../agent.js'
import { statOf, within } from '../files.js'
import { bringImports } from './bring-imports.js'
import { flagField, readFrontmatter, textField } from './frontmatter.js'
import { definesSubagent, instructionsHome, readInstructions, skillHome, SKILLS_FOLDER } from './layout.js'
import { isSuiteFolder, sourceFiles } from './sources.js'

/** One instruction file, skill or other file, placed where the built-in harness looks. */
export interface FoundGuidance extends InstalledGuidance {
  /** For a skill's folder: its files, relative to `source`. */
  files?: string[]
  /** For an instruction file and what it imports: the text to install. */
  text?: string
  /** It comes along because an instruction file imports it. */
  imported?: boolean
}

const MARKDOWN = /\.(md|markdown|mdc|mdx|txt)$/i
const GUIDANCE_IN_A_PROJECT =
  /^((AGENTS|CLAUDE)\.md$|\.(claude|agents)$|\.claude\/CLAUDE\.md$|(\.claude\/(rules|commands)|(\.claude\/|\.agents\/)?skills)(\/|$))/
/** Settings are guardrails, and have a step of their own. */
const SETTINGS = /(^|\/)\.claude\/settings(\.local)?\.json$/

/** What `the guidance "path" at "dest"` would install. Throws a Problem when that cannot work. */
export function findGuidance(projectRoot: string, path: string, at?: string): FoundGuidance[] {
  const named = resolve(projectRoot, path)
  const stats = statOf(named)
  if (!stats) throw missing(named, path)
  const dest = at === undefined ? undefined : checkedDest(at)
  const folder = basename(named) === 'SKILL.md' ? dirname(named) : named
  if (statOf(join(folder, 'SKILL.md'))) return [namedSkill(projectRoot, folder, dest)]
  const found = stats.isDirectory()
    ? folderContents(projectRoot, named, dest)
    : [fileAt(projectRoot, named, fileDest(relative(projectRoot, named), dest))]
  if (found.length === 0) {
    throw new Problem(`the folder "${path}" holds no guidance.`, 'Add an AGENTS.md, a CLAUDE.md or a skill.')
  }
  return bringImports(projectRoot, found)
}

function missing(named: string, path: string): Problem {
  const beside = statOf(dirname(named))?.isDirectory() ? readdirSync(dirname(named)) : []
  const likely = nearest(basename(named), beside)
  if (likely === basename(named)) return new Problem(`"${path}" is a broken link.`, 'Mend or remove it.')
  const remedy = likely
    ? `Did you mean "${join(dirname(path), likely)}"?`
    : 'Paths start at the project root.'
  return new Problem(`there is no guidance at "${path}".`, remedy)
}

function checkedDest(at: string): string {
  const dest = posix.normalize(at)
  if (/^(\/|~|\.\.(\/|$)|\.git(\/|$))/.test(dest)) {
    throw new Problem(`guidance cannot go at "${at}".`, 'Give a path inside the workspace, from its root.')
  }
  return dest === '.' ? './' : dest
}

/** What lies in a `.claude` folder keeps its place there. */
function placeInClaudeFolder(source: string): string | undefined {
  return /(?:^|\/)(\.claude(?:\/(?:CLAUDE\.md|(?:rules|commands|agents)(?:\/.*)?))?)$/.exec(source)?.[1]
}

function fileDest(source: string, dest: string | undefined): string {
  const name = basename(source)
  if (dest !== undefined) return dest.endsWith('/') ? posix.join(dest, name) : dest
  const keepsName = instructionsHome(name) !== undefined || !MARKDOWN.test(name)
  return placeInClaudeFolder(source) ?? (keepsName ? name : 'AGENTS.md')
}

function fileAt(projectRoot: string, file: string, path: string): FoundGuidance {
  const source = relative(projectRoot, file)
  const command = skillHome(path)
  if (command) return { kind: 'skill', name: command.name, path, source, onDemand: true }
  if (definesSubagent(path)) return { kind: 'other', name: path, path, source, onDemand: true }
  if (instructionsHome(path) === undefined) return { kind: 'other', name: path, path, source }
  const text = readText(projectRoot, source)
  const { body, globs } = readInstructions(path, text)
  const onDemand = globs.length > 0 || body.trim() === ''
  return { kind: 'instructions', name: path, path, source, text, ...(onDemand && { onDemand }) }
}

function namedSkill(projectRoot: string, folder: string, dest: string | undefined): FoundGuidance {
  const source = relative(projectRoot, folder) || '.'
  const text = readText(projectRoot, join(source, 'SKILL.md'))
  // A project that is itself a skill holds its scenarios too, so only what the skill mentions is taken.
  const isProject = within(folder, projectRoot) !== undefined
  const isPart = (name: string) => name === 'SKILL.md' || (text.includes(name) && !isSuiteFolder(name))
  const keeps = (path: string) => path.includes('/') || (path !== 'evals' && (!isProject || isPart(path)))
  const declared = isProject ? textField(readFrontmatter(text), 'name') : undefined
  const own = declared && /^\w[\w.-]*$/.test(declared) ? declared : basename(folder)
  const path = skillDest(own, dest?.replace(/\/?(SKILL\.md)?$/, '') || '.')
  return { kind: 'skill', name: basename(path), path, source, files: sourceFiles(folder, source, keeps) }
}

function skillDest(name: string, dest: string): string {
  if (dest === '.') return posix.join(SKILLS_FOLDER.builtin, name)
  return !skillHome(dest) && skillHome(posix.join(dest, name)) ? posix.join(dest, name) : dest
}

function folderContents(projectRoot: string, folder: string, at: string | undefined): FoundGuidance[] {
  const source = relative(projectRoot, folder) || '.'
  const dest = at ?? placeInClaudeFolder(source) ?? '.'
  const isProject = within(folder, projectRoot) !== undefined
  const skills: string[] = []
  const files = sourceFiles(folder, source, (path) => {
    if ((isProject && !GUIDANCE_IN_A_PROJECT.test(path)) || SETTINGS.test(posix.join(dest, path)))
      return false
    const isSkill = statOf(join(folder, path, 'SKILL.md')) !== undefined
    if (isSkill) skills.push(path)
    return !isSkill
  })
  return [
    ...files.map((path) => fileAt(projectRoot, join(folder, path), posix.join(dest, path))),
    ...skills.map((path) => skillInFolder(projectRoot, join(folder, path), dest, path)),
  ]
}

function skillInFolder(projectRoot: string, folder: string, dest: string, path: string): FoundGuidance {
  const inPlace = posix.join(dest, path)
  const home = dest.replace(/(^|\/)\.(claude|agents)(\/skills)?\/?$/, '')
  const placed = skillHome(inPlace) ? inPlace : posix.join(home, SKILLS_FOLDER.builtin, basename(path))
  const skill = namedSkill(projectRoot, folder, placed)
  const document = readFrontmatter(readText(projectRoot, join(skill.source, 'SKILL.md')))
  return flagField(document, 'disable-model-invocation') ? { ...skill, onDemand: true } : skill
}
