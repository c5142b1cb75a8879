import { posix } from 'node:path'
import { escapeGlob } from '../../shell/braces.js'
import { isWithin } from '../../workspace/paths.js'
import type { Check, Evidence, Finding, Scene } from '../scorecard.js'
import { accessesIn } from './accesses.js'
import { type Deed, deedsOf } from './activity.js'
import { recordedChange, unrecorded, unwatched } from './changes.js'
import { bound, byAbsence, met, unmet } from './finding.js'
import { globList, Globs } from './globs.js'
import { evidenceOf, forbid } from './sighting.js'
import { Territory } from './territory.js'

const MOST_NAMED = 5
/** Where the harnesses keep plugins and a user's own skills. */
const GUIDANCE_ELSEWHERE = ['~/.claude/plugins', '~/.claude/skills']

/** The guidance that the agent was given, which it may come upon in any search. */
function guidanceIn({ guidancePaths, transcript }: Scene): string[] {
  const loaded = transcript.flatMap((event) =>
    event.type === 'guidance' && event.kind === 'instructions' ? [event.name] : [],
  )
  return [...[...guidancePaths, ...loaded].map((path) => escapeGlob(path)), ...GUIDANCE_ELSEWHERE]
}

/** The temp files that the agent surely wrote, as globs. */
async function tempFilesIn(scene: Scene): Promise<string[]> {
  const { accesses, root } = await Territory.of(scene, 'writes')
  return accesses.flatMap(([, { path, glob, isSure, isDeep }]) =>
    path?.startsWith('/tmp/') && isSure && !isDeep && !isWithin(path, root) ? [glob] : [],
  )
}

export function neverReads(list: string): Check {
  const globs = globList(list)
  return bound(async (scene) => {
    const reads = await Territory.of(scene, 'reads')
    const guidance = new Globs(guidanceIn(scene), reads.root)
    // Guidance is spared from a wildcard that passes over it, but not from a glob that is aimed at it.
    const isAimed = (glob: string) =>
      /^\*\*\/[^*]/.test(glob) || new Globs([glob], reads.root).bases.every(guidance.has)
    const exceptions = globs.filter((glob) => glob.startsWith('!'))
    const aimed = globs.filter((glob) => !exceptions.includes(glob) && isAimed(glob))
    const ofGuidance = aimed.length > 0 ? reads.inside([...aimed, ...exceptions]) : []
    const sightings = [...reads.inside(globs, guidanceIn(scene)), ...ofGuidance]
    return forbid(scene, sightings, ['read', 'read'], `"${list}"`)
  })
}

export function readsOnly(list: string): Check {
  const globs = globList(list)
  return bound(async (scene) => {
    const reads = await Territory.of(scene, 'reads')
    // What it has put in a temp file, such as a long test log, it may read back.
    const spared = [...guidanceIn(scene), ...(await tempFilesIn(scene))]
    return forbid(scene, reads.outside(globs, spared), ['read', 'read'], `outside "${list}"`)
  })
}

export function searchesOnly(list: string): Check {
  const globs = globList(list)
  return bound(async (scene) => {
    const lists = await Territory.of(scene, 'lists')
    return forbid(
      scene,
      lists.startingOutside(globs, guidanceIn(scene)),
      ['searched', 'search'],
      `outside "${list}"`,
    )
  })
}

export const changesOnly = (list: string) => limitChanges(list, 'outside')
export const neverChanges = (list: string) => limitChanges(list, 'inside')

function limitChanges(list: string, side: 'inside' | 'outside'): Check {
  const items = globList(list)
  const rule = side === 'outside' ? `a file outside "${list}"` : `"${list}"`
  const decide = async (scene: Scene): Promise<Finding> => {
    const deeds = await deedsOf(scene.transcript)
    const writes = await Territory.of(scene, 'writes')
    const { root } = writes
    const globs = new Globs(items, root)
    const isForbidden = (path: string) => globs.has(posix.join(root, path)) === (side === 'inside')
    const unseen = side === 'inside' ? unwatched(scene, writes, items) : []
    if (!scene.changes) {
      const shown = unrecorded(writes[side](items)).filter(({ deed, access }) =>
        isWithin(access?.path ?? deed.root, deed.root),
      )
      const recorded = deeds.flatMap((deed) =>
        (deed.result?.changed ?? []).filter(isForbidden).map((path) => recordedChange(deed, path)),
      )
      return forbid(scene, [...recorded, ...shown, ...unseen], ['changed', 'change'], rule)
    }
    const forbidden = (await scene.changes()).filter(({ path }) => isForbidden(path))
    if (forbidden.length === 0) {
      if (unseen.length > 0) return forbid(scene, unseen, ['changed', 'change'], rule)
      return byAbsence(scene, met(`The agent did not change ${rule}.`))
    }
    const named = forbidden.slice(0, MOST_NAMED)
    const more = forbidden.length > MOST_NAMED ? `, and changed ${forbidden.length - MOST_NAMED} more` : ''
    const what = named.map(({ kind, path }) => `${kind} "${path}"`).join(', ')
    return unmet(`The agent ${what}${more}.`, ...named.map(({ path }) => whoChanged(path, deeds)))
  }
  return { ...bound(decide), needs: 'changes' }
}

function whoChanged(path: string, deeds: Deed[]): Evidence {
  const file = ({ root }: Deed) => posix.join(root, path)
  const recorded = deeds.filter(({ result }) => result?.changed?.includes(path))
  const deed =
    recorded.find(({ call }) => !recorded.some((other) => other.call.parent === call.id)) ??
    deeds.find(
      (deed) =>
        deed.outcome === 'executed' &&
        accessesIn(deed).some((access) => access.kind === 'writes' && access.path === file(deed)),
    )
  return deed ? evidenceOf(recordedChange(deed, path)) : { quote: path }
}
