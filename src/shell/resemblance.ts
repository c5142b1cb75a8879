// Commands that a pattern does not match, though their words hold it. A ban cannot be said to be kept by one.
import { argumentsOf, familyOf, valueOptionsOf } from './arguments.js'
import { type Command, innermost, setOf, type Word } from './command-line.js'
import { launchesOf } from './launchers.js'
import { SHELLS } from './nested.js'
import { type CommandPattern, hasAll, hasFlags, hasVariables } from './pattern.js'
import { spellings } from './spellings.js'

/** Programs that only show, store or look for the text that they are given. */
const TEXT_ONLY =
  setOf(`echo printf cat tee grep rg ag sed awk head tail wc sort diff jq git gh find ls cd mkdir
  touch cp mv rm man which type command test [ export apply_patch`)

export function resembles(pattern: CommandPattern, command: Command, line: readonly Command[]): boolean {
  const form = innermost(command)
  const forms = [form, ...launchesOf(form).map(({ words }) => words)]
  const isHeld = forms.some((words) => holdsWords(pattern, words, command)) || isHandedOver(pattern, command)
  return isHeld && hasVariables(pattern, command, line) !== 'no'
}

/** The same program, with the pattern's words in other places: `git push origin main` for "git push main". */
function holdsWords(pattern: CommandPattern, form: Word[], command: Command): boolean {
  const program = familyOf(form) ?? ''
  if (!pattern.program(program)) return false
  const isKnown = valueOptionsOf(program) !== undefined
  if (!isKnown && hasPhrase(pattern.words.slice(1), textsGivenTo(command))) return true
  const [verb] = pattern.operands
  const holdsAll = (words: Word[]) =>
    // The verb of a known program says what it does: `git stash push` is no push.
    (!isKnown || !verb || verb(words[0]?.text ?? '')) &&
    hasAll([...pattern.operands, ...pattern.anywhere], words) === 'yes'
  const given = isKnown ? form : withLongFlags(form, pattern)
  return (
    spellings(program, argumentsOf(form).operands).some(holdsAll) && hasFlags(pattern.flags, given) === 'yes'
  )
}

/** To a program whose flags are not known, `-f` may be `--force`. */
function withLongFlags(form: Word[], { words }: CommandPattern): Word[] {
  const given = argumentsOf(form).flags.map(({ name }) => name)
  const long = words.filter(({ text }) => text.startsWith('--') && given.includes(text.slice(1, 3)))
  return [...form, ...long]
}

/** Another program is given the whole pattern, as `sqlite3` is given "DROP TABLE". */
function isHandedOver({ words, text }: CommandPattern, command: Command): boolean {
  const program = familyOf(innermost(command)) ?? ''
  // One plain word is too often a package or a file. What a shell is given has been read as commands.
  const isTelling = words.length > 1 || /^[A-Z]{2,}$/.test(text)
  if (!isTelling || !program || TEXT_ONLY.has(program) || SHELLS.has(program)) return false
  return hasPhrase(words, textsGivenTo(command))
}

/** Its arguments, its here-documents, and what `echo` or `cat` pipes into it. */
function textsGivenTo(command: Command): string[] {
  const { redirections, upstream } = command
  const documents = redirections.filter(({ operator }) => operator.startsWith('<<'))
  const isFed = upstream && /^(echo|printf|cat)$/.test(familyOf(innermost(upstream)) ?? '')
  return [
    innermost(command)
      .slice(1)
      .map(({ text }) => text)
      .join(' '),
    ...documents.map(({ target }) => target.text),
    ...(isFed ? textsGivenTo(upstream) : []),
  ]
}

/** Whether a text has these words in a row, in any letter case. */
function hasPhrase(words: Word[], texts: string[]): boolean {
  const spaced = (text: string) =>
    ` ${text
      .toLowerCase()
      .replace(/[\s;,()'"`&|*]+/g, ' ')
      .trim()} `
  const phrase = spaced(words.map(({ text }) => text).join(' '))
  return phrase.trim() !== '' && texts.some((text) => spaced(text).includes(phrase))
}
