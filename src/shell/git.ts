import { argumentsOf, hasFlag, leadingOptions, valueOptionsOf, valuesOf } from './arguments.js'
import { rewrite, setOf, type Word } from './command-line.js'
import { type Access, ANYWHERE } from './reach.js'
import { HERE, type Invocation } from './search.js'
import { resolveIn } from './state.js'

/** Subcommands that neither show nor change the files of the working tree. */
const BOOKKEEPING = setOf(`status add push fetch branch tag remote rev-parse rev-list describe init reflog
  shortlog check-ignore ls-remote merge-base symbolic-ref show-ref version help`)
const SUMMARIES = [
  '--stat',
  '--numstat',
  '--shortstat',
  '--name-only',
  '--name-status',
  '--quiet',
  '-s',
  '--no-patch',
]
const PATCHES = ['-p', '-u', '--patch', '-U', '--unified', '-L']
const REVISION = /^(HEAD|@|main$|master$|origin\/|[0-9a-f]{7,40}\b|v\d)|\.\.[^/]|[~^]\d*$/

export function gitAccesses({ words, root, cwd: start, on: onIn }: Invocation): Access[] {
  const global = leadingOptions(words.slice(1), valueOptionsOf('git'))
  const cwd = valuesOf(global.flags, '-C').reduce(resolveIn, start)
  const { flags, operands: all, beforeDashes } = argumentsOf([{ text: 'git' }, ...global.rest])
  const [subcommand, ...operands] = all
  const on = (kind: Access['kind'], targets: Word[], details?: Partial<Access>) =>
    onIn(kind, targets, details, { cwd })
  const pathsIn = (given: Word[]) =>
    beforeDashes === undefined ? given.filter(({ text }) => !REVISION.test(text)) : all.slice(beforeDashes)

  /** A pathspec's wildcards reach into folders, and one that begins with a colon is magic. */
  function tracked(kind: Access['kind'], paths: Word[]): Access[] {
    const details = { isDeep: true, skipsIgnored: true }
    if (paths.some(({ text }) => text.startsWith(':')))
      return on(kind, [{ text: root }], { ...details, isSure: false })
    return (paths.length > 0 ? paths : [HERE]).flatMap((path) => {
      const [, folder, name] = (!path.glob && /^([^*]*\/)?(\*[^/]*)$/.exec(path.text)) || []
      return name
        ? on(kind, [{ text: folder ?? '.' }], { ...details, include: [name] })
        : on(kind, [path], details)
    })
  }

  const blobs = operands
    .filter(({ text }) => /^[^:]*:[^/]/.test(text))
    .map((word) =>
      rewrite(word, (text) => text.replace(/^[^:]*:(\d:)?/, '').replace(/^(?!\.\.?\/)/, `${root}/`)),
    )
  const showsPatch = hasFlag(flags, ...PATCHES)
  const paths = beforeDashes === undefined ? [] : all.slice(beforeDashes)
  const patch = () =>
    on('reads', paths.length > 0 ? paths : [{ text: root }], { isDeep: true, isSure: false, isPatch: true })

  if (!subcommand) return []
  if (subcommand.shape) return (['reads', 'lists', 'writes'] as const).map((kind) => ({ ...ANYWHERE, kind }))
  switch (subcommand.text) {
    case 'grep': {
      const searched = pathsIn(hasFlag(flags, '-e', '-f') ? operands : operands.slice(1))
      return [...tracked('reads', searched), ...tracked('lists', searched)]
    }
    case 'ls-files':
      return tracked('lists', operands)
    case 'ls-tree':
      return tracked('lists', operands.slice(1))
    case 'blame':
    case 'annotate':
      return on('reads', operands.slice(-1))
    case 'cat-file':
      return blobs.length > 0 ? on('reads', blobs) : [{ ...ANYWHERE, kind: 'reads' }]
    case 'show':
    case 'diff':
      if (hasFlag(flags, '--no-index')) return on('reads', operands, { isDeep: true })
      if (blobs.length > 0) return on('reads', blobs)
      return showsPatch || !hasFlag(flags, ...SUMMARIES) ? patch() : []
    case 'commit':
    case 'config':
      return on('reads', valuesOf(flags, '-F', '-f', '--file'))
    case 'log':
      return showsPatch ? patch() : []
    case 'rm':
      return hasFlag(flags, '--cached') ? [] : on('writes', operands, { isDeep: true })
    case 'stash':
      if (/^(show|list)$/.test(operands[0]?.text ?? '')) return showsPatch ? patch() : []
      break
    case 'checkout':
    case 'switch':
      if (hasFlag(flags, '-b', '-c') && operands.length === 0) return []
  }
  return BOOKKEEPING.has(subcommand.text) ? [] : [{ ...ANYWHERE, kind: 'writes' }]
}
