import { createHash } from 'node:crypto'
import { readFileSync, statSync } from 'node:fs'
import { posix, resolve } from 'node:path'
import { globSync } from 'tinyglobby'
import { findGuidance } from '../agent/guidance/find.js'
import type { Plan } from '../plan/plan.js'
import { isGuiding } from '../plan/set-up.js'

/** Every file of guidance, guardrails, gateways and plugins that the plan uses, relative to its `guidanceRoot`. */
export function guidanceFilesOf({ steps, options, guidanceRoot }: Plan): string[] {
  const setUps = steps.flatMap(({ part }) =>
    part.by === 'set-up' && isGuiding(part.setUp) ? [part.setUp] : [],
  )
  const all = [...options.guidance.map((path) => ({ kind: 'guidance', path })), ...setUps]
  const files = all.flatMap(({ kind, path }) => {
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
