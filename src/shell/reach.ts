import { posix } from 'node:path'
import { escapeGlob } from './braces.js'
import { HOLE, type Word } from './command-line.js'
import { resolveIn } from './state.js'

/** The files that a command or a tool is aimed at. */
export interface Reach {
  /** An absolute glob that matches them, or when `isDeep`, their folders. */
  glob: string
  /** The same as a plain path, when it has no wildcard. */
  path?: string
  /** False when they are only the most that it may reach. */
  isSure: boolean
  isDeep?: boolean
  /** Globs that narrow what is reached under a folder. One without a slash is a name at any depth. */
  include?: string[]
  exclude?: string[]
  skipsHidden?: boolean
  skipsIgnored?: boolean
}

export interface Access extends Reach {
  kind: 'reads' | 'lists' | 'writes'
  /** Set when it prints a patch, whose headers say which of the files it showed. */
  isPatch?: boolean
  /** Set when the file is only an argument of a program whose use of it is not known. */
  isMerelyNamed?: boolean
  /** Set when it may write only as a test run may, which is seldom. */
  isUnlikely?: boolean
}

export const ANYWHERE: Reach = { glob: '/**', isSure: false }

export function reachOf(word: Word, cwd: string | undefined): Reach {
  const path = resolveIn(cwd, word)
  if (path) return { glob: escapeGlob(path), path, isSure: true }
  const pattern = word.glob ?? escapeGlob(word.shape ?? word.text)
  const whole = posix.resolve(
    cwd && !pattern.startsWith(HOLE) ? escapeGlob(cwd) : `/${HOLE}`,
    pattern.replace(/^\0/, `/${HOLE}`),
  )
  if (!word.shape && (cwd ?? pattern.startsWith('/'))) return { glob: whole, isSure: true }
  if (!whole.includes(HOLE)) return { glob: `/**${whole}`, isSure: false }
  // An unknown part may hold slashes, so only the folder before the first and the text after the last are known.
  const folder = whole.slice(0, whole.lastIndexOf('/', whole.indexOf(HOLE)))
  const tail = whole.slice(whole.lastIndexOf(HOLE) + 1)
  return { glob: `${folder}/**${tail === '' || tail.startsWith('/') ? tail : `/*${tail}`}`, isSure: false }
}

/** Ripgrep's file types whose endings are not just their names. */
const RIPGREP_TYPES = new Map(
  Object.entries({
    js: 'js,jsx,mjs,cjs,vue',
    ts: 'ts,tsx,mts,cts',
    py: 'py,pyi',
    python: 'py,pyi',
    rust: 'rs',
    ruby: 'rb,gemspec',
    kotlin: 'kt,kts',
    csharp: 'cs',
    md: 'md,markdown,mdx',
    markdown: 'md,markdown,mdx',
    yaml: 'yaml,yml',
    c: 'c,h',
    cpp: 'cpp,cc,cxx,hpp,hh,h',
    sh: 'sh,bash,zsh',
  }),
)

export function globsOfType(type: string): string[] {
  return (RIPGREP_TYPES.get(type) ?? type).split(',').map((ending) => `*.${ending}`)
}

/** How ripgrep's `--glob` and `--type` narrow a search. */
export function narrowing(globs: string[], types: string[]): Pick<Reach, 'include' | 'exclude'> {
  return {
    include: [...globs.filter((glob) => !glob.startsWith('!')), ...types.flatMap(globsOfType)],
    exclude: globs.filter((glob) => glob.startsWith('!')).map((glob) => glob.slice(1)),
  }
}
