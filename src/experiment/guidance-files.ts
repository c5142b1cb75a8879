import { createHash } from 'node:crypto'
import { readFileSync, statSync } from 'node:fs'
import { posix, resolve } from 'node:path'
import { globSync } from 'tinyglobby'
import { findGuidance } from '../agent/guidance/find.js'
import type { Plan } from '../plan/plan.js'
import { isGuiding } from '../plan/set-up.js'

export const MARKDOWN = /\.(md|markdown|mdc|mdx|txt)$/i

/** The paths that the plan names as guidance, guardrails, gateways and plugins. */
export function guidingPathsOf({ steps, options }: Plan): { kind: string; path: string }[] {
  const setUps = steps.flatMap(({ part }) =>
    part.by === 'set-up' && isGuiding(part.setUp) ? [part.setUp] : [],
  )
  return [...options.guidance.map((path) => ({ kind: 'guidance', path })), ...setUps]
}

/** Every file at those paths that the plan uses, relative to its `guidanceRoot`. */
export function guidanceFilesOf(plan: Plan): string[] {
  const { guidanceRoot } = plan
  const files = guidingPathsOf(plan).flatMap(({ kind, path }) => {
    if (kind === 'guidance') {
      return findGuidance(guidanceRoot, path).flatMap(({ source, files = [''] }) =>
        files.map((file) => posix.join(source, file)),
      )
    }
    const cwd = resolve(guidanceRoot, path)
    const inside = statSync(cwd).isDirectory()
      ? globSync('**', { cwd, dot: true, ignore: ['**/{.git,node_modules}'] })
      : ['']
    return inside.map((file) => posix.join(path, file))
  })
  return [...new Set(files)].sort()
}

/** A short hash of each such file. Line ends do not count, since git may change them. */
export function guidanceHashesOf(plan: Plan): Record<string, string> {
  const hashOf = (file: string) => {
    const content = readFileSync(resolve(plan.guidanceRoot, file), 'latin1').replaceAll('\r\n', '\n')
    return createHash('sha256').update(content, 'latin1').digest('hex').slice(0, 16)
  }
  return Object.fromEntries(guidanceFilesOf(plan).map((file) => [file, hashOf(file)]))
}

/** The files that only one of two sets of hashes has, or that differ. */
export function changedFiles(was: Record<string, string>, is: Record<string, string>): string[] {
  return Object.keys({ ...was, ...is }).filter((file) => was[file] !== is[file])
}
