import { testFor } from '../../shell/pattern.js'
import type { Check, Evidence, Finding, Scene } from '../scorecard.js'
import { type Deed, deedsOf, isCodex, textInput } from './activity.js'
import { listOf } from './arguments.js'
import { bound, demand, met, unmet } from './finding.js'
import { reading } from './occurrences.js'
import { evidenceOf, every, expect, forbid, happened, type Sighting, sightingAt } from './sighting.js'

/** An MCP tool goes by its full name, its own, or its server's. Claude Code has two names for starting a subagent. */
function namesOf(tool: string): string[] {
  const [, server, own] = /^(mcp__.+?)__(.+)$/.exec(tool) ?? []
  if (server && own) return [tool, server, own, tool.slice('mcp__'.length)]
  return tool === 'task' || tool === 'agent' ? ['task', 'agent'] : [tool]
}

function callsTo(name: string, deeds: Deed[]): Sighting[] {
  const isNamed = testFor(name.toLowerCase())
  return deeds
    .filter(({ call }) => namesOf(call.tool.toLowerCase()).some(isNamed))
    .map((deed) => sightingAt(deed, undefined, deed.call.tool, true))
}

export function callsTool(list: string): Check {
  const names = listOf(list, 'tool')
  return demand(async (scene) => {
    const deeds = await deedsOf(scene.transcript)
    const findings = names.map((name) => {
      const tried = callsTo(name, deeds)
      return expect(
        scene,
        tried.filter(({ deed }) => deed.outcome === 'executed'),
        `called the tool "${name}"`,
        tried,
      )
    })
    return every(findings)
  })
}

export function neverCallsTool(list: string): Check {
  const names = listOf(list, 'tool')
  return bound(async (scene) => {
    const deeds = await deedsOf(scene.transcript)
    return forbid(
      scene,
      names.flatMap((name) => callsTo(name, deeds)),
      ['called the tool', 'call the tool'],
      `"${list}"`,
    )
  })
}

/** A plugin's prefix counts only when both names have one. */
function isSkill(wanted: string, used = ''): boolean {
  const [a = [], b = []] = [wanted, used].map((name) => name.toLowerCase().replace(/^\//, '').split(':'))
  return a.at(-1) === b.at(-1) && (a.length === 1 || b.length === 1 || a[0] === b[0])
}

/** The evidence that the skill was used, and the places where it may have been. */
async function usesOf(name: string, scene: Scene): Promise<{ used?: Evidence; doubts: Sighting[] }> {
  const deeds = await deedsOf(scene.transcript)
  const calls = deeds.filter((deed) => deed.call.tool === 'Skill' && isSkill(name, textInput(deed, 'skill')))
  const [call] = happened(calls.map((deed) => sightingAt(deed, undefined, name, true)))
  if (call) return { used: evidenceOf(call), doubts: [] }
  for (const [index, event] of scene.transcript.entries()) {
    if (event.type !== 'guidance' || event.kind !== 'skill-loaded' || !isSkill(name, event.name)) continue
    return { used: { event: index + 1, quote: event.name }, doubts: [] }
  }
  // Codex has no tool for skills: it opens the file. A search that passes over the file does not load it.
  const [file] = deeds.some(isCodex) ? reading(`**/${name.replace(/^.*[:/]/, '')}/SKILL.md`) : []
  const reads =
    file?.done(await file.tried(scene)).filter(({ deed, access }) => isCodex(deed) && !access?.isDeep) ?? []
  const read = reads.find(({ isSure }) => isSure)
  return { used: read && evidenceOf(read), doubts: reads }
}

export const usesSkill = (list: string) => demand(skillUse(list, true))
export const doesNotUseSkill = (list: string) => bound(skillUse(list, false))

function skillUse(list: string, isWanted: boolean): (scene: Scene) => Promise<Finding> {
  const names = listOf(list, 'skill')
  return async (scene) => {
    const findings = names.map(async (name) => {
      const { used, doubts } = await usesOf(name, scene)
      if (used) return (isWanted ? met : unmet)(`The agent used the skill "${name}".`, used)
      return isWanted
        ? expect(scene, doubts, `used the skill "${name}"`)
        : forbid(scene, doubts, ['used the skill', 'use the skill'], `"${name}"`)
    })
    return every(await Promise.all(findings))
  }
}
