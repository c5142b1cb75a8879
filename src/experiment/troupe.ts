import { resolve } from 'node:path'
import { globSync } from 'tinyglobby'
import type { Selection } from '../cucumber/project.js'
import { tagTest } from '../cucumber/user-support.js'
import { messageOf, Problem } from '../input/problem.js'
import { readText } from '../input/text.js'
import { type Plan, problemsOf } from '../plan/plan.js'
import type { ScenarioSource } from '../plan/source.js'
import { isWithin } from '../workspace/paths.js'
import { AS_IT_IS } from './arm.js'
import { Drafts } from './drafts.js'
import { Lab, placeOf, type Subject } from './lab.js'

/** The scenarios that a command works on, and all the others that an edit of their guidance can reach. */
export interface Troupe {
  lab: Lab
  drafts: Drafts
  /** Selected, and played by a model. */
  selected: Subject[]
  /** Those, and every other that shares a file with one of them, scripted ones too. */
  watched: Subject[]
  /** The scenarios that would be among these if experiments could play them, each with the reason. */
  leftOut: string[]
}

/** Opens a lab on the whole profile, since an edit does not keep to the selection. */
export function withTroupe<Result>(
  selection: Selection,
  work: (troupe: Troupe) => Promise<Result>,
): Promise<Result> {
  const { profile, config } = selection
  return Lab.open({ profile, config }, (lab) => work(troupeOf(lab, selection)))
}

function troupeOf(lab: Lab, selection: Selection): Troupe {
  const isSelected = selector(lab, selection)
  const planOf = ({ source }: Subject) => lab.planOf(AS_IT_IS, source)
  const selected = lab.subjects.filter((each) => isSelected(each.source) && !isScripted(planOf(each)))
  const playable = [...lab.subjects, ...lab.bystanders.filter((each) => canWatch(planOf(each)))]
  const drafts = new Drafts(lab, [...lab.subjects, ...lab.bystanders])
  const files = new Set(selected.flatMap((subject) => drafts.filesOf(subject)))
  const shares = (subject: Subject) => drafts.filesOf(subject).some((file) => files.has(file))
  const leftOut = lab.bystanders
    .filter((each) => !playable.includes(each) && (isSelected(each.source) || shares(each)))
    .map(({ source, reason }) => `${placeOf(source)}: ${reason}`)
  if (selected.length === 0) {
    throw new Problem(
      ['no scenario that a model plays is selected.', ...leftOut].join('\n'),
      'Check the paths, the tags and the profile: a script does not read guidance.',
    )
  }
  const watched = playable.filter((subject) => selected.includes(subject) || shares(subject))
  const problems = new Set(watched.map(planOf).flatMap(problemsOf))
  if (problems.size > 0) throw new Problem([...problems].join('\n\n'))
  return { lab, drafts, selected, watched, leftOut }
}

/** Also where the script has a mistake, and so is in no step of the plan. */
function isScripted({ options, steps }: Plan): boolean {
  if (options.provider === 'script') return true
  return steps.some(({ role, part }) => role === 'When' && part.by === 'agent' && part.script !== undefined)
}

/** A script tells nothing about words, but it does show a guardrail or a gateway that an edit has broken. */
function canWatch(plan: Plan): boolean {
  return !plan.inStep && isScripted(plan)
}

/** Cucumber loads a project once in a process, so its choice by path, tag and name is made again here. */
function selector(lab: Lab, { paths = [], tags, name }: Selection): (source: ScenarioSource) => boolean {
  const hasTags = tagTest(tags, '--tags')
  const named = patternOf(name)
  const places = paths.map((path) => {
    const isAt = placeTest(lab.stage.projectRoot, path)
    if (lab.project.scenarios.some(isAt)) return isAt
    throw new Problem(
      `none of the profile's scenarios is at "${path}".`,
      'Correct the path, or add it to cucumber: { paths } in rehearsal().',
    )
  })
  return (source) =>
    hasTags(source.tags) &&
    named.test(source.name) &&
    (places.length === 0 || places.some((isAt) => isAt(source)))
}

function patternOf(name = ''): RegExp {
  try {
    return new RegExp(name)
  } catch (error) {
    throw new Problem(`--name: ${messageOf(error)}`, 'Put a backslash before each bracket that is text.')
  }
}

function placeTest(root: string, path: string): (source: ScenarioSource) => boolean {
  const pattern = path.replace(/(:\d+)+$/, '')
  const lines = path.slice(pattern.length).split(':').slice(1).map(Number)
  const matched = /[*?{]/.test(pattern) ? globSync(pattern, { cwd: root }) : []
  const places = [pattern, ...matched].map((place) => resolve(root, place))
  const headsOutline = ({ uri, outline }: ScenarioSource, line: number) =>
    outline !== undefined && readText(root, uri).split('\n')[line - 1]?.trim().endsWith(outline.name)
  return (source) =>
    places.some((place) => isWithin(resolve(root, source.uri), place)) &&
    (lines.length === 0 || lines.some((line) => line === source.line || headsOutline(source, line)))
}
