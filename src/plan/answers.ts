import { readFileSync } from 'node:fs'
import { join, posix } from 'node:path'
import { globSync } from 'tinyglobby'
import { linkedPaths } from './prompt.js'

const REFERENCE = /\breference\s+["“'‘`]([^"”'’`]+)/gi
const SCORECARD = /\|.*characteristic|characteristic.*\|/i
const KEYWORD = /^\s*(Given|When|Then|Finally)\b/

/**
 * The project's paths that would give an answer away: every feature, selected or not, with its script,
 * scorecards and references, each skill's evals, and what earlier runs left.
 */
export function answersIn(projectRoot: string): string[] {
  const find = (patterns: string[], options = {}) =>
    globSync(patterns, {
      cwd: projectRoot,
      ignore: ['**/node_modules', '**/.git'],
      expandDirectories: false,
      ...options,
    })
  const textOf = (file: string) => {
    try {
      return readFileSync(join(projectRoot, file), 'utf8')
    } catch {
      return ''
    }
  }
  const features = find(['**/*.feature', '**/*.feature.md'])
  const scorecards = features.flatMap((feature) => {
    let keyword: string | undefined
    return textOf(feature)
      .split('\n')
      .flatMap((line) => {
        keyword = KEYWORD.exec(line)?.[1] ?? keyword
        return linkedPaths(line, feature).filter((file) => keyword === 'Then' || SCORECARD.test(textOf(file)))
      })
  })
  const references = [...features, ...scorecards]
    .flatMap((file) => [...textOf(file).matchAll(REFERENCE)])
    .map(([, name = '']) => (name.includes('/') ? name : posix.join('fixtures', name)))
    // An outline's placeholder could stand for any name.
    .flatMap((path) =>
      path.includes('<') ? find([path.replace(/<[^>]*>/g, '*')], { onlyDirectories: true }) : path,
    )
  const scripts = features.map((feature) => feature.replace(/\.feature(\.md)?$/, '.script.yml'))
  const evals = find(['**/evals/evals.json'], { dot: true }).map((file) => posix.dirname(file))
  return [
    ...new Set([
      'features',
      'recordings',
      'reports',
      ...features,
      ...scripts,
      ...scorecards,
      ...references,
      ...evals,
    ]),
  ]
}
