import { posix } from 'node:path'
import { innermost } from '../../shell/command-line.js'
import { type CommandPattern, commandPattern, matches } from '../../shell/pattern.js'
import type { Scene } from '../scorecard.js'
import { accessesIn } from './accesses.js'
import { type Deed, deedsOf } from './activity.js'
import { listOf } from './arguments.js'
import { globList, Globs, matcherOf } from './globs.js'
import { attempts, happened, type Sighting, sightingAt } from './sighting.js'
import { Territory } from './territory.js'

const SNAPSHOTS_WRITTEN = /snapshots?\b.{0,20}\b(written|updated|generated)/i

/** Something that an agent can do, and where the record shows it done. */
export interface Occurrence {
  /** As in `ran "npm test"`. */
  did: string
  /** Attempts, whatever came of them. */
  tried(scene: Scene): Promise<Sighting[]>
  /** Those of the attempts that took effect. */
  done(tried: Sighting[]): Sighting[]
}

export function commandList(text: string): CommandPattern[] {
  return listOf(text, 'command').map(commandPattern)
}

export async function attemptsAt(scene: Scene, patterns: CommandPattern[]): Promise<Sighting[]> {
  const deeds = await deedsOf(scene.transcript)
  return patterns.flatMap((pattern) => attempts(deeds, pattern.text, (command) => matches(pattern, command)))
}

/** One occurrence for each item of the list. */
export type Occurrences = (list: string) => Occurrence[]

export const running: Occurrences = (list) =>
  commandList(list).map((pattern) => ({
    did: `ran "${pattern.text}"`,
    tried: (scene) => attemptsAt(scene, [pattern]),
    done: happened,
  }))

export const reading: Occurrences = (list) =>
  eachGlob(list).map(([text, globs]) => ({
    did: `read "${text}"`,
    tried: async (scene) => (await Territory.of(scene, 'reads')).inside(globs),
    done: (tried) => happened(tried).filter((sighting) => !wasMissing(sighting)),
  }))

export const changing: Occurrences = (list) =>
  eachGlob(list).map(([text, globs]) => ({
    did: `changed "${text}"`,
    tried: (scene) => changesTo(scene, globs),
    done: (tried) => tried,
  }))

/** Each item of a list of globs, with the list's exceptions. */
function eachGlob(list: string): [string, string[]][] {
  const items = listOf(list, 'path')
  const wanted = items.filter((item) => !item.startsWith('!'))
  const exceptions = items.filter((item) => item.startsWith('!')).flatMap(globList)
  return wanted.length > 0
    ? wanted.map((item) => [item, [...globList(item), ...exceptions]])
    : [[list, exceptions]]
}

function wasMissing({ deed, command, access }: Sighting): boolean {
  const output = deed.run?.output ?? ''
  if (!command || !output.includes('No such file')) return false
  const name = posix.basename(access?.path ?? access?.glob ?? '')
  const named = innermost(command).filter(({ text }) => posix.basename(text) === name)
  return named.some(({ text }) =>
    ['', "'", "' for reading"].some((end) => output.includes(`${text}${end}: No such file`)),
  )
}

/** The changes that calls made to these files: as recorded, or where nobody looked, as their input shows. */
export async function changesTo(scene: Scene, items: string[]): Promise<Sighting[]> {
  const [deeds, territory] = [await deedsOf(scene.transcript), await Territory.of(scene, 'writes')]
  const globs = new Globs(items, territory.root)
  const shown = [...unrecorded(territory.inside(items)), ...happened(territory.unwatched(items))]
  const bySubagent = new Set(
    deeds.flatMap(({ call, result }) => (result?.changed ?? []).map((path) => `${call.parent}/${path}`)),
  )
  const recorded = deeds.flatMap((deed) =>
    (deed.result?.changed ?? [])
      .filter(
        (path) => globs.has(posix.join(territory.root, path)) && !bySubagent.has(`${deed.call.id}/${path}`),
      )
      .map((path) => recordedChange(deed, path)),
  )
  return [...recorded, ...shown]
}

/** The writes of calls whose changes nobody recorded. A test run makes none, unless it says so. */
export function unrecorded(writes: Sighting[]): Sighting[] {
  return happened(writes).filter(
    ({ deed, access }) =>
      !deed.result?.changed && (!access?.isUnlikely || SNAPSHOTS_WRITTEN.test(deed.run?.output ?? '')),
  )
}

/** Within a line, a change is put down to the commands that name the file, or else to all that may have made it. */
export function recordedChange(deed: Deed, path: string): Sighting {
  const whole = sightingAt(deed, undefined, path, true)
  if (!deed.line) return whole
  const file = posix.join(deed.root, path)
  const writes = accessesIn(deed).filter(({ kind }) => kind === 'writes')
  const named = writes.filter((write) => write.path === file)
  const possible = writes.filter((write) =>
    write.path
      ? write.isDeep && file.startsWith(write.path)
      : write.glob === '/**' || matcherOf([write.glob, `${write.glob}/**`])(file),
  )
  const likely = possible.filter(({ isUnlikely }) => !isUnlikely)
  const makers = [named, likely, possible].find((list) => list.length > 0)?.map(({ index }) => index)
  const indices = makers ?? deed.line.commands.map((_, index) => index)
  const [first, last] = [indices[0], named.length > 0 ? indices[0] : indices.at(-1)]
  return {
    ...sightingAt(deed, first, path, true),
    ...(first !== last && { command: undefined }),
    to: sightingAt(deed, last, path, true).to,
  }
}
