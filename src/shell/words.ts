import { forEachChild, type ParsedScript, type SyntaxNode, type WordPart } from 'unbash'
import { escapeGlob, expandBraces } from './braces.js'
import { type Command, HOLE, HOME, rewrite, unknownWord, type Word } from './command-line.js'

/** What a word needs from the shell that expands it. */
export interface Expander {
  variable(name: string): Word[] | undefined
  /** Reads a nested script, and gives its output if that is known and its last command. */
  substitute(script: ParsedScript, how: '$' | '<' | '>' | 'perhaps'): { output?: string; last?: Command }
}

interface Source {
  text: string
  value?: string
  parts?: readonly WordPart[] | undefined
}

const MOST_WORDS = 256
const MOST_CHARACTERS = 1_000_000

/** The arguments that one word of the source becomes. Inside quotes, and in an assignment, it stays one. */
export function expand(source: Source, shell: Expander, isQuoted = false): Word[] {
  const words = source.parts
    ? expandParts(source.parts, shell, isQuoted)
    : [{ text: source.value ?? source.text }]
  const isHome = source.value !== undefined && /^~(\/|$)/.test(source.text)
  return isHome ? words.map((word) => rewrite(word, (text) => HOME + text.slice(1))) : words
}

/** Reads the substitutions anywhere inside a node that is no word itself. */
export function substituteWithin(node: SyntaxNode, shell: Expander, how: '$' | 'perhaps' = '$'): void {
  if (node.type === 'Script') shell.substitute(node, how)
  else forEachChild(node, (child) => substituteWithin(child, shell, how))
}

function expandParts(parts: readonly WordPart[], shell: Expander, isQuoted: boolean): Word[] {
  const choices = parts.map((part) => expandPart(part, shell, isQuoted, parts.length === 1))
  if (choices.length === 1) return choices.flat()
  const count = choices.reduce((product, words) => product * words.length, 1)
  const length = choices.flat().reduce((sum, { text }) => sum + text.length, 0)
  if (count > MOST_WORDS || count * length > MOST_CHARACTERS) {
    return [unknownWord(parts.map(({ text }) => text).join(''))]
  }
  return choices.reduce((heads, tails) => heads.flatMap((a) => tails.map((b) => join(a, b))), [{ text: '' }])
}

function join(a: Word, b: Word): Word {
  const word: Word = { text: a.text + b.text }
  if (a.shape ?? b.shape) word.shape = (a.shape ?? a.text) + (b.shape ?? b.text)
  else if (a.glob ?? b.glob) word.glob = (a.glob ?? escapeGlob(a.text)) + (b.glob ?? escapeGlob(b.text))
  return word
}

function expandPart(part: WordPart, shell: Expander, isQuoted: boolean, isAlone: boolean): Word[] {
  switch (part.type) {
    case 'Literal':
    case 'SingleQuoted':
    case 'AnsiCQuoted':
      return [{ text: part.value }]
    case 'DoubleQuoted':
    case 'LocaleString':
      return expandParts(part.parts, shell, true)
    case 'SimpleExpansion':
      return fields(part.text, shell.variable(part.text.slice(1)), isQuoted, isAlone)
    case 'ParameterExpansion':
      substituteWithin(part, shell, 'perhaps')
      if (part.operation ?? part.prefix ?? part.index) return [unknownWord(part.text)]
      return fields(part.text, shell.variable(part.parameter), isQuoted, isAlone)
    case 'CommandExpansion': {
      const { output, last } = part.script ? shell.substitute(part.script, '$') : {}
      if (output === undefined) return [unknownWord(part.text, last)]
      return fields(part.text, [{ text: output }], isQuoted, isAlone)
    }
    case 'ProcessSubstitution':
      if (part.script) shell.substitute(part.script, part.operator)
      return [{ text: '/dev/fd/63' }]
    case 'ArithmeticExpansion':
      substituteWithin(part, shell)
      return [{ text: part.text, shape: `0${HOLE}` }]
    default:
      substituteWithin(part, shell)
      return wildcards(part.type, part.text, isQuoted)
  }
}

function wildcards(type: WordPart['type'], text: string, isQuoted: boolean): Word[] {
  if (/[$`]/.test(text)) return [unknownWord(text)]
  if (isQuoted) return [{ text }]
  if (type !== 'BraceExpansion') return [{ text, glob: text.replace('[!', '[^') }]
  const alternatives = /["'\\]/.test(text) ? undefined : expandBraces(text)
  return alternatives?.every((one) => !/[{}]/.test(one)) ? alternatives.map(bare) : [unknownWord(text)]
}

function bare(text: string): Word {
  return /[*?[]/.test(text) ? { text, glob: text } : { text }
}

/** A known value, split at white space and open to wildcards unless it is quoted. */
function fields(source: string, values: Word[] | undefined, isQuoted: boolean, isAlone: boolean): Word[] {
  const isPlain = values?.length === 1 && (isQuoted || /^\S+$/.test(values[0]?.text ?? ''))
  if (!values || !(isAlone || isPlain)) return [unknownWord(source)]
  if (isQuoted) return values
  return values.flatMap((word) =>
    (word.shape ?? word.glob) ? [word] : (word.text.match(/\S+/g) ?? []).map(bare),
  )
}
