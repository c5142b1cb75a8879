import { readdirSync, realpathSync } from 'node:fs'
import { join } from 'node:path'
import { Problem } from '../../input/problem.js'
import { plural } from '../../input/text.js'
import { statOf } from '../files.js'

const MAX_FILES = 5000
/** What would show an agent how it is judged, and what belongs to one machine. */
const LEFT_OUT = /^(\.git|node_modules|__pycache__|\.DS_Store|\.env)$|\.feature$|\.script\.ya?ml$/

/** Where a skill keeps its material, in which a feature file is an example and no scenario of the suite. */
const EXAMPLE = /(^|\/)(references|assets|examples|templates)\/.*\.feature$/

export function isLeftOut(name: string): boolean {
  return LEFT_OUT.test(name)
}

/** Whether a folder at the top of a project is one that holds its scenarios and their answers. */
export function isSuiteFolder(name: string): boolean {
  return /^(features|fixtures|scorecards|recordings|reports|step-definitions|support)$/.test(name)
}

/**
 * The files in a folder that a user named, relative to it, with links followed. `keeps` sees the path
 * of each file and folder on the way.
 */
export function sourceFiles(folder: string, label: string, keeps: (path: string) => boolean): string[] {
  const files: string[] = []
  const visit = (prefix: string, above: readonly string[]) => {
    const real = realpathSync(join(folder, prefix))
    if (above.includes(real)) return
    const names = readdirSync(real).sort()
    // Scorecards and tasks lie beside their scenarios.
    const holdsScenarios = names.some((name) => name.endsWith('.feature') && !EXAMPLE.test(prefix + name))
    if (holdsScenarios && prefix !== '' && !names.includes('SKILL.md')) return
    for (const name of names) {
      const path = prefix + name
      if ((isLeftOut(name) && !EXAMPLE.test(path)) || !keeps(path)) continue
      const stats = statOf(join(real, name))
      if (!stats) throw new Problem(`"${join(label, path)}" is a broken link.`, 'Mend or remove it.')
      if (stats.isDirectory()) visit(`${path}/`, [...above, real])
      else if (stats.isFile()) files.push(path)
      if (files.length > MAX_FILES) {
        throw new Problem(
          `"${label}" holds more than ${plural(MAX_FILES, 'file')}.`,
          'Name a smaller folder.',
        )
      }
    }
  }
  visit('', [])
  return files
}
