import { posix } from 'node:path'
import type { Function as Definition } from 'unbash'
import { type Command, HOME, type Word } from './command-line.js'

/** What a shell remembers from one command to the next. Whatever is missing is unknown. */
export interface Shell {
  cwd?: string
  /** Where `cd -` and `popd` lead. */
  previous?: string
  pushed: readonly (string | undefined)[]
  variables: Map<string, Word[]>
  /** A name without a definition may or may not be a function. */
  functions: Map<string, { node: Definition; source: string } | undefined>
  errexit: boolean
  pipefail: boolean
}

/** Where in the line a node stands. */
export interface Setting extends Pick<
  Command,
  'isPiped' | 'isMuted' | 'isLooped' | 'startedBy' | 'upstream'
> {
  shell: Shell
  /** The text that the node's positions refer to. */
  source: string
  depth: number
  isSubshell: boolean
  /** Whether its status is tested, so that `set -e` lets it fail. */
  isTested: boolean
  /** Standard input, unless that is a file or nothing. */
  input?: Word
}

export function newShell(cwd?: string): Shell {
  return { cwd, pushed: [], variables: new Map(), functions: new Map(), errexit: false, pipefail: false }
}

export function copyOf(shell: Shell): Shell {
  return { ...shell, variables: new Map(shell.variables), functions: new Map(shell.functions) }
}

export function inSubshell(setting: Setting, changes: Partial<Setting> = {}): Setting {
  return { ...setting, shell: copyOf(setting.shell), isSubshell: true, ...changes }
}

/** Forgets whatever differs from `other`, which is how the shell may be instead. */
export function merge(shell: Shell, other: Shell): void {
  if (shell.cwd !== other.cwd) shell.cwd = undefined
  if (shell.previous !== other.previous) shell.previous = undefined
  if (shell.pushed !== other.pushed) shell.pushed = []
  for (const [name, value] of shell.variables) {
    if (other.variables.get(name) !== value) shell.variables.delete(name)
  }
  for (const [name, definition] of shell.functions) {
    if (other.functions.get(name) !== definition) shell.functions.set(name, undefined)
  }
}

/** The absolute form of a path, unless it or the folder that it starts from is unknown. */
export function resolveIn(cwd: string | undefined, { text, shape, glob }: Word): string | undefined {
  if (shape ?? glob) return undefined
  return text.startsWith('/') ? posix.resolve(text) : cwd && posix.resolve(cwd, text)
}

/** Follows `cd`, `pushd` or `popd`. */
export function changeFolder(shell: Shell, program: string, target?: Word): void {
  const from = shell.cwd
  if (program === 'popd') {
    shell.cwd = shell.pushed.at(-1)
    shell.pushed = shell.pushed.slice(0, -1)
  } else if (!target) shell.cwd = program === 'cd' ? HOME : undefined
  else shell.cwd = target.text === '-' ? shell.previous : resolveIn(from, target)
  if (program === 'pushd') shell.pushed = [...shell.pushed, from]
  shell.previous = from
}

/** Follows the options of `set` or of a new shell. */
export function setOptions(shell: Shell, options: readonly Word[]): void {
  options.forEach(({ text }, index) => {
    if (!/^[-+][a-zA-Z]+$/.test(text)) return
    const named = text.endsWith('o') ? options[index + 1]?.text : undefined
    if (text.includes('e') || named === 'errexit') shell.errexit = text.startsWith('-')
    if (named === 'pipefail') shell.pipefail = text.startsWith('-')
  })
}

/** Sets `$1`, `$2`, … and `$@`, or with nothing, forgets them. */
export function setParameters({ variables }: Shell, args?: Word[]): void {
  for (const name of variables.keys()) if (/^[1-9@]$/.test(name)) variables.delete(name)
  if (!args) return
  variables.set('@', args)
  // A word that may become several leaves the later positions unknown.
  for (const [index, word] of args.slice(0, 9).entries()) {
    variables.set(String(index + 1), [word])
    if (word.shape ?? word.glob) break
  }
}
