import { type Command, innermost, programOf, type Word } from './command-line.js'

/**
 * The `NAME=value` that a command runs with: set in front of it, by a wrapper such as `env`, or for the command
 * that starts it. One that an earlier command of the line sets may not reach it, so that is not sure.
 */
export function variableFor(
  name: string,
  command: Command,
  line: readonly Command[],
): { word: Word; isSure: boolean } | undefined {
  const setIn = (words: Word[]) => words.findLast(({ text }) => text.startsWith(`${name}=`))
  for (let one: Command | undefined = command; one; one = one.startedBy) {
    const word = setIn([...(one.variables ?? []), ...one.words.slice(0, -innermost(one).length)])
    if (word) return { word, isSure: true }
  }
  const word = setIn(line.slice(0, line.indexOf(command)).flatMap(lastingVariables))
  return word && { word, isSure: false }
}

function lastingVariables({ words, variables = [] }: Command): Word[] {
  if (words.length === 0) return variables
  return /^(export|declare|typeset)$/.test(programOf(words) ?? '') ? words : []
}
