// The different words in which one and the same command is written.
import { argumentsOf, familyOf, type Flag, hasFlag } from './arguments.js'
import { programOf, rewrite, setOf, type Word } from './command-line.js'
import { isRunByName } from './launchers.js'

const PACKAGE_MANAGERS = setOf('npm pnpm yarn bun')
const ALIASES = new Map(Object.entries({ t: 'test', tst: 'test', i: 'install', 'run-script': 'run' }))

/** The names of one flag, by program, and for git by subcommand. */
const SAME_FLAGS = new Map(
  Object.entries({
    rm: '-r,-R,--recursive -f,--force',
    npm: '-g,--global -D,--save-dev -f,--force',
    'git push': '-f,--force -d,--delete -n,--dry-run -u,--set-upstream',
    'git commit': '-n,--no-verify -a,--all -m,--message',
    'git add': '-f,--force -A,--all',
    'git clean': '-f,--force -n,--dry-run',
    'git checkout': '-f,--force',
    'git branch': '-f,--force -d,--delete',
  }).map(([command, groups]) => [command, groups.split(' ').map((names) => names.split(','))]),
)

/** The program's flags, each under every name that it is known to have. */
export function spellingsOfFlags(form: readonly Word[]): Flag[] {
  const { flags, operands } = argumentsOf(form)
  const program = familyOf(form) ?? ''
  const command = program === 'git' ? `git ${operands[0]?.text}` : program
  const isForced = command === 'git push' && operands.some(({ text }) => text.startsWith('+'))
  return [...flags, ...(isForced ? [{ name: '--force' }] : [])].flatMap((flag) => {
    const names = SAME_FLAGS.get(command)?.find((group) => group.includes(flag.name))
    return names?.map((name) => ({ ...flag, name })) ?? flag
  })
}

/** `HEAD:main`, `+main` and `refs/heads/main` all push to `main`. */
function pushedBranch(word: Word, at: number): Word {
  return at < 2 ? word : rewrite(word, (text) => text.replace(/^\+?([^:]*:)?(refs\/heads\/)?/, ''))
}

export function withoutAliases(program: string, operands: Word[]): Word[] {
  const [first, ...rest] = operands
  if (program === 'cargo' && first?.text.startsWith('+')) return withoutAliases(program, rest)
  if (program === 'cargo' && first?.text === 't') return [{ text: 'test' }, ...rest]
  if (program === 'npm' && first?.text === 'add') return [{ text: 'install' }, ...rest]
  const name = PACKAGE_MANAGERS.has(program) && ALIASES.get(first?.text ?? '')
  return name ? [{ text: name }, ...rest] : operands
}

/** `npm test` and `npm run test` are one command. */
export function spellings(program: string, given: Word[]): Word[][] {
  const operands = withoutAliases(program, given)
  if (program === 'git' && operands[0]?.text === 'push') return [operands, operands.map(pushedBranch)]
  if (!PACKAGE_MANAGERS.has(program)) return [operands]
  const isRun = operands[0]?.text === 'run'
  const script = operands[isRun ? 1 : 0]?.text ?? ''
  const isBunsOwn = program === 'bun' && /^(test|build)$/.test(script)
  const isScript = program === 'npm' ? /^(test|start|stop)$/.test(script) : isRunByName(script) && !isBunsOwn
  return isScript ? [operands, isRun ? operands.slice(1) : [{ text: 'run' }, ...operands]] : [operands]
}

/** With no verb, Yarn installs. */
export function isBareYarn(form: Word[]): boolean {
  if (programOf(form) !== 'yarn') return false
  const { operands, flags } = argumentsOf(form)
  return operands.length === 0 && !hasFlag(flags, '-v', '--version', '-h', '--help')
}

/** Gradle's `:app:test` is a run of `test`, and pytest's `a.py::name` one of `a.py`. */
export function namesOfTarget(program: string, word: Word): Word[] {
  if (program.startsWith('gradle'))
    return [word, rewrite(word, (text) => text.slice(text.lastIndexOf(':') + 1))]
  return program === 'pytest' ? [word, rewrite(word, (text) => text.replace(/::.*/s, ''))] : [word]
}
