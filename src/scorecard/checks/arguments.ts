import { Problem } from '../../input/problem.js'
import { splitList } from '../../input/text.js'

/** An empty argument would make a check that always holds, or never does. */
export function nonEmpty(text: string, what: string): string {
  if (text.trim() === '')
    throw new Problem(`the check names no ${what}.`, `Put the ${what} between the quotes.`)
  return text
}

export function listOf(text: string, what: string): string[] {
  const items = splitList(text)
  nonEmpty(items.join(''), what)
  return items
}
