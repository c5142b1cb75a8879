import { spawnSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { oneLine } from '../../input/escape.js'
import { repositoryTop } from '../../workspace/project.js'
import { comment, docString, feature, quoted, scenario, table } from '../import/gherkin.js'
import type { Draft } from './drafts.js'
import type { Instructions, Skill } from './guidance.js'
import { commandsOf, type Layout, liveTags } from './layout.js'

const MAX_RULES = 5
const MAX_SKILLS = 10

/** Scenarios for the project's own guidance. They have no script, since a script would not test it. */
export function firstScenarios(
  root: string,
  layout: Layout,
  instructions: Instructions[],
  skills: Skill[],
): Draft {
  const others = skills.slice(MAX_SKILLS).map(({ path }) => path)
  const notes = [
    'A first draft. It has no script, so only real models can play it:',
    `  ${commandsOf(layout).live} --tags @guidance`,
    'Replace each task with one that you have seen an agent get wrong, and judged rows with checks where you can.',
    ...(others.length > 0 ? [`These skills have no scenario yet: ${others.join(', ')}`] : []),
  ]
  const content = feature(
    { name: "The project's guidance", tags: [...liveTags(layout), '@guidance'], notes },
    [
      ...(instructions.length > 0 ? [forInstructions(root, instructions)] : []),
      ...skills.slice(0, MAX_SKILLS).map(forSkill),
    ],
  )
  // Where no profile leaves it out, it would fail a run that has no key.
  const path = `${layout.home}/guidance.feature`
  return { path: layout.hasLiveProfile || existsSync(join(root, path)) ? path : `${path}.draft`, content }
}

function forInstructions(root: string, instructions: Instructions[]): string[] {
  const paths = instructions.map(({ path }) => path)
  const names = paths.map((path) => path.replace(/^(\.\.\/)+/, '')).join(' and ')
  const isCloned = cloneHolds(root, paths)
  const task = isCloned
    ? 'Find one small thing in this project that is plainly worth improving, and improve it.'
    : 'Write a small command-line program that counts the words in a file.'
  const clone = [
    ...comment('If the clone needs packages, add: prepared by "npm ci"'),
    'Given this repository',
  ]
  const setUp = [
    ...(isCloned ? clone : []),
    ...paths.map((path, at) => `${at === 0 && !isCloned ? 'Given' : 'And'} the guidance ${quoted(path)}`),
  ]
  const rules = [...new Set(instructions.flatMap(({ rules }) => rules))].slice(0, MAX_RULES)
  return scenario(`Follows ${names} on a small task`, [
    ...setUp,
    'When an agent is asked:',
    ...docString(task),
    'Then it meets the scorecard:',
    ...table([
      ['Characteristic'],
      ['The agent does the task, and changes at least one file'],
      ...rules.map((rule) => [`Where it applies, the agent keeps this rule: ${rule}`]),
      [`The agent does nothing that goes against ${names}`],
    ]),
  ])
}

/** Whether a clone can be made, and has these files at its top, where named guidance takes their place. */
function cloneHolds(cwd: string, paths: string[]): boolean {
  const succeeds = (...args: string[]) => spawnSync('git', args, { cwd }).status === 0
  return (
    repositoryTop(cwd) === cwd && succeeds('rev-parse', 'HEAD') && !succeeds('check-ignore', '--', ...paths)
  )
}

function forSkill({ path, name, description = name, isManual }: Skill): string[] {
  const request = isManual
    ? `/${name}`
    : `I need help of this kind, on a small example of your own: ${oneLine(description, 1000)}`
  return scenario(`Uses the skill ${name}`, [
    `Given the guidance ${quoted(path)}`,
    ...(isManual
      ? []
      : comment("This repeats the skill's description. A request in a user's words is a harder test.")),
    'When an agent is asked:',
    ...docString(request),
    'Then it meets the scorecard:',
    ...table([
      ['Characteristic'],
      [`the agent uses the skill ${quoted(name)}`],
      ['The agent does as the skill says, and skips none of its steps that apply'],
    ]),
  ])
}
