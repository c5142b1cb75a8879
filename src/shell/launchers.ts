// The programs that a command starts by name, other than through a wrapper. Their words are only matched:
// `yarn sort` may be a script of the project's, so nothing is concluded about the files that it touches.
import { argumentsOf, familyOf, hasFlag, leadingOptions, valueOptionsOf } from './arguments.js'
import { innermost, setOf, type Word } from './command-line.js'
import { withoutVersion } from './wrappers.js'

export interface Launch {
  words: Word[]
  /** False when the name may stand for something else, such as a script of the project's. */
  isSure: boolean
}

/** The words that yarn, pnpm and bun take as their own commands, and not as a script or a program. */
const OWN_COMMANDS =
  setOf(`add audit bin cache config create dedupe dlx env exec fetch global help i import info init install
  licenses link list login logout ls outdated pack patch plugin pm prune publish rebuild remove rm run set setup store
  uninstall unlink up update upgrade version why workspace workspaces x`)
/** Scripts whose names are also programs, or words of the shell. */
const USUAL_SCRIPTS = setOf('test start stop build')
const INTERPRETERS = setOf('node tsx ts-node python pypy ruby perl php source .')
const RUNNING_VERB = /^(run|exec|x)$/
/** Programs that are handed a command with no such verb before it. */
const DELEGATORS = setOf('concurrently nodemon watchexec entr hyperfine ssh nix nix-shell')
/** Programs for which such a verb is only text, or a noun. */
const NO_DELEGATORS = setOf('echo printf grep rg ag git gh cat ls cd mkdir rm cp mv find which')
const MOST_WORDS = 64

/** `form` is the innermost of its command. */
export function launchesOf(form: readonly Word[]): Launch[] {
  const program = familyOf(form) ?? ''
  if (/^(npm|pnpm|yarn|bun)$/.test(program)) return byPackageManager(program, form)
  if (INTERPRETERS.has(program)) return interpreted(program, form.slice(1))
  return [...inPackage(form), ...delegated(program, form)]
}

/** Whether `name`, right after the package manager or its `run`, is a script or a program. */
export function isRunByName(name: string): boolean {
  return name !== '' && !OWN_COMMANDS.has(name)
}

function byPackageManager(program: string, form: readonly Word[]): Launch[] {
  const afterOptions = (words: readonly Word[]) =>
    leadingOptions(words.slice(1), valueOptionsOf(program)).rest
  const given = afterOptions(form)
  if (given[0]?.text === 'workspaces') return delegated(program, form)
  const isRun = /^run(-script)?$/.test(given[0]?.text ?? '')
  const [name, ...args] = isRun ? afterOptions(given) : given
  if (!name || USUAL_SCRIPTS.has(name.text)) return []
  if (!isRun && (program === 'npm' || !isRunByName(name.text))) return []
  const words = [name, ...args.filter(({ text }) => text !== '--')]
  // Here `run` finds only scripts, and one is often named after the program that it runs.
  const isScript = isRun && /^p?npm$/.test(program)
  return [{ words, isSure: !isScript }, ...inPackage(words)]
}

function interpreted(program: string, args: readonly Word[]): Launch[] {
  const { flags, rest } = leadingOptions(args, valueOptionsOf(program))
  const [script, ...more] = rest
  if (!script || hasFlag(flags, '-c', '-e', '-p', '--check', '--eval', '--print')) return []
  // As in `node $(which jest)`.
  const asked = script.from && innermost(script.from).at(-1)
  return [{ words: [asked ?? script, ...more], isSure: !asked }, ...inPackage(rest)]
}

/** A file of an installed package goes by its name less the ending, and by the package's. */
function inPackage([file, ...args]: readonly Word[]): Launch[] {
  const path =
    file?.text
      .split(/(?:^|\/)node_modules\//)
      .slice(1)
      .at(-1) ?? ''
  const [, scope, owner, name] = /^(?:@([^/]+)\/)?([^/]+)\/(?:.*\/)?([^/]+)\.[cm]?js$/.exec(path) ?? []
  return [name, /^(cli|test)$/.test(owner ?? '') ? scope : owner].flatMap((text) =>
    text ? [{ words: [{ text }, ...args], isSure: true }] : [],
  )
}

/** A runner whose options are not known here, as in `docker compose exec app jest`, may start any later word. */
function delegated(program: string, form: readonly Word[]): Launch[] {
  const verb = argumentsOf(form)
    .operands.slice(0, 3)
    .find(({ text }) => RUNNING_VERB.test(text) || (program === 'go' && text === 'tool'))
  if (NO_DELEGATORS.has(program) || !(verb ?? DELEGATORS.has(program))) return []
  const words = form
    .slice(verb ? form.indexOf(verb) + 1 : 1)
    .flatMap((word) => (word.shape ? word : word.text.split(/[\s;&|]+/).map((text) => ({ text }))))
    .slice(0, MOST_WORDS)
  return words.map((word, at) => ({ words: [withoutVersion(word), ...words.slice(at + 1)], isSure: false }))
}
