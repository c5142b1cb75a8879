import { posix } from 'node:path'
import { innermost } from '../../shell/command-line.js'
import { type CommandPattern, commandPattern, matches } from '../../shell/pattern.js'
import type { Scene } from '../scorecard.js'
import { deedsOf } from './activity.js'
import { listOf } from './arguments.js'
import { changesTo } from './changes.js'
import { globList } from './globs.js'
import { attempts, happened, type Sighting } from './sighting.js'
import { Territory } from './territory.js'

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
