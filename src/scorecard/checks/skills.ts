import { Problem } from '../../input/problem.js'
import { nearest } from '../../input/suggest.js'
import type { Check, Scene } from '../scorecard.js'
import { type Deed, deedsOf, isCodex, textInput } from './activity.js'
import { namesIn } from './arguments.js'
import { bound, unscored } from './finding.js'
import { type Occurrences, reading } from './occurrences.js'
import { every, forbid, happened, NO_CALL, type Sighting, sightingAt } from './sighting.js'

export const using: Occurrences = (list) =>
  skillList(list).map((name) => ({
    did: `used the skill "${name}"`,
    tried: (scene) => usesOf(name, scene),
    done: (tried) => tried,
  }))

export function doesNotUseSkill(list: string): Check {
  const names = skillList(list)
  return bound(async (scene) => {
    const findings = names.map(async (name) => {
      const found = forbid(scene, await usesOf(name, scene), ['used the skill', 'use the skill'], `"${name}"`)
      const fault = found.verdict === 'met' && faultIn(name, scene)
      return fault ? unscored(fault) : found
    })
    return every(await Promise.all(findings))
  })
}

function skillList(list: string): string[] {
  const names = namesIn(list, 'skill')
  const path = names.find((name) => name.includes('/', 1))
  if (!path) return names
  const name = path.replace(/\/(SKILL\.md)?$/i, '').replace(/^.*\//, '')
  throw new Problem(`"${path}" is a path, and a skill goes by its name.`, `Did you mean "${name}"?`)
}

const partsOf = (name: string) => name.toLowerCase().replace(/^\//, '').split(':')

/** A plugin's prefix counts only when both names have one. */
function isSkill(wanted: string, used = ''): boolean {
  const [a, b] = [partsOf(wanted), partsOf(used)]
  return a.at(-1) === b.at(-1) && (a.length === 1 || b.length === 1 || a[0] === b[0])
}

/** Why the agent could not have used the skill, if it could not. */
function faultIn(name: string, { transcript, skills = [], isVaried }: Scene): string | undefined {
  const listed = transcript.flatMap((event) =>
    event.type === 'guidance' && event.kind !== 'instructions' ? event.name : [],
  )
  const known = [...new Set([...skills, ...listed])]
  if (known.some((other) => isSkill(name, other))) return undefined
  const likely = nearest(
    partsOf(name).at(-1) ?? '',
    known.map((other) => partsOf(other).at(-1) ?? ''),
  )
  if (isVaried && !likely) return undefined
  const remedy = likely
    ? `Did you mean "${likely}"?`
    : known.length > 0
      ? `It had: ${known.join(', ')}.`
      : 'Install it with: the guidance "path"'
  return `The record shows no skill "${name}" that the agent could have used, so this check could not fail. ${remedy}`
}

/** Where the skill was loaded, or may have been. */
async function usesOf(name: string, scene: Scene): Promise<Sighting[]> {
  const deeds = await deedsOf(scene.transcript)
  const calls = deeds.filter((deed) => deed.call.tool === 'Skill' && isSkill(name, textInput(deed, 'skill')))
  // A prompt that begins with /name loads the skill with no call.
  const loads = scene.transcript.flatMap((event, index): Deed[] => {
    if (event.type !== 'guidance' || event.kind !== 'skill-loaded' || !isSkill(name, event.name)) return []
    const call = { type: 'call', id: NO_CALL, tool: 'Skill', input: { skill: event.name } } as const
    return [{ number: index + 1, call, outcome: 'executed', root: '' }]
  })
  const called = happened(calls.map((deed) => sightingAt(deed, undefined, name, true)))
  // Codex has no tool for skills: it opens the file. A search that passes over the file does not load it.
  const [file] = deeds.some(isCodex) ? reading(`**/${name.replace(/^.*[:/]/, '')}/SKILL.md`) : []
  const reads =
    file?.done(await file.tried(scene)).filter(({ deed, access }) => isCodex(deed) && !access?.isDeep) ?? []
  const loaded = loads.map((deed) => sightingAt(deed, undefined, name, true))
  return [...called, ...loaded, ...reads].map((use) => ({ ...use, what: `"${name}"` }))
}
