import { type Arguments, hasFlag, valuesOf } from './arguments.js'
import { setOf, type Word } from './command-line.js'
import { FD_EXEC } from './nested.js'
import { type Access, narrowing } from './reach.js'

/** A program as one command calls it. */
export interface Invocation extends Arguments {
  program: string
  words: Word[]
  cwd?: string
  root: string
  /** Whether standard input is a pipe, a file or a here-document. */
  hasInput: boolean
  /** The accesses of this kind to the files that these words name. */
  on: (kind: Access['kind'], targets: Word[], details?: Partial<Access>, place?: { cwd?: string }) => Access[]
}

export const LISTERS = setOf('grep zgrep rg ag ack find fd ls dir tree du')
export const HERE: Word = { text: '.' }

export function searchAccesses(invocation: Invocation): Access[] {
  const { program, operands, flags, on } = invocation
  if (program === 'find') return found(invocation)
  if (/^(z?grep|rg|ag|ack)$/.test(program)) return searched(invocation)
  const folders = program === 'fd' ? ownOperands(invocation).slice(1) : operands
  const isDeep = !/^(ls|dir)$/.test(program) || hasFlag(flags, '-R', '--recursive')
  return on('lists', folders.length > 0 ? folders : [HERE], { isDeep })
}

/** Those of fd that stand before the command which it runs. */
function ownOperands({ words, operands }: Invocation): Word[] {
  const end = words.findIndex(({ text }) => FD_EXEC.test(text))
  return end < 0 ? operands : operands.filter((word) => words.indexOf(word) < end)
}

function searched({ program, operands, flags, hasInput, on }: Invocation): Access[] {
  const isGrep = program.endsWith('grep')
  const onlyLists = hasFlag(flags, '--files')
  if (hasFlag(flags, '--version', '--help', '--type-list')) return []
  const paths = onlyLists || hasFlag(flags, '-e', '-f', '--regexp', '--file') ? operands : operands.slice(1)
  const patterns = on('reads', valuesOf(flags, '-f', '--file'))
  const texts = (...names: string[]) => valuesOf(flags, ...names).map(({ text }) => text)
  const recurses =
    hasFlag(flags, '-r', '-R', '--recursive', '--dereference-recursive') ||
    texts('-d', '--directories').includes('recurse')
  if (isGrep && !recurses) return [...patterns, ...on('reads', paths)]
  if (!isGrep && paths.length === 0 && hasInput && !onlyLists) return patterns

  const unrestricted = flags.filter(({ name }) => name === '-u' || name === '--unrestricted').length
  const details: Partial<Access> = isGrep
    ? { include: texts('--include'), exclude: texts('--exclude', '--exclude-dir') }
    : {
        ...narrowing(texts('-g', '--glob'), texts('-t', '--type')),
        skipsIgnored: unrestricted < 1 && !hasFlag(flags, '--no-ignore', '--no-ignore-vcs'),
        skipsHidden: unrestricted < 2 && !hasFlag(flags, '--hidden', '-.'),
      }
  const isNarrower =
    hasFlag(flags, '--exclude-from', '--iglob', '--type-not', '--max-depth', '--depth', '--ignore') ||
    (!isGrep && hasFlag(flags, '-T', '-G', '-d')) ||
    flags.some(({ name, value }) => value?.shape && /^(-g|-t|--glob|--type|--include|--exclude)/.test(name))
  const folders = paths.length > 0 ? paths : [HERE]
  const lists = on(
    'lists',
    folders.filter(({ from }) => !from),
    { ...details, isDeep: true },
  )
  const reads = on(
    'reads',
    folders,
    isNarrower ? { isDeep: true, isSure: false } : { ...details, isDeep: true },
  )
  return onlyLists ? lists : [...patterns, ...reads, ...lists]
}

function found({ words, on }: Invocation): Access[] {
  const given = words.slice(1).filter(({ text }) => !/^-[HLP]$/.test(text))
  const end = given.findIndex(({ text }) => /^[-(!]/.test(text))
  const folders = end < 0 ? given : given.slice(0, end)
  const tests = end < 0 ? [] : given.slice(end)
  const isPlain = !tests.some(({ text, shape }) => /^(!|-not|-o|-or|-prune)$/.test(text) || shape)
  const include = isPlain
    ? tests
        .filter((_, at) => tests[at - 1]?.text === '-name')
        .slice(0, 1)
        .map(({ text }) => text)
    : []
  const roots = folders.length > 0 ? folders : [HERE]
  const deletes = tests.some(({ text }) => text === '-delete')
  return [
    ...on('lists', roots, { isDeep: true, include }),
    ...(deletes ? on('writes', roots, { isDeep: true, include, isSure: false }) : []),
  ]
}
