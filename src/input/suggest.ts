import { distance } from 'fastest-levenshtein'

/** The known name that `text` is a typo of, if any. */
export function nearest(text: string, known: Iterable<string>, maxEdits = 2): string | undefined {
  let best: { name: string; edits: number } | undefined
  for (const name of known) {
    const edits = distance(text.toLowerCase(), name.toLowerCase())
    if (edits <= maxEdits && edits < (best?.edits ?? Infinity)) best = { name, edits }
  }
  return best?.name
}

/** The remedy for an unknown name: the likely one, or else all of them. */
export function didYouMean(text: string, known: readonly string[]): string {
  const likely = nearest(text, known)
  return likely ? `Did you mean "${likely}"?` : `Use one of: ${known.join(', ')}.`
}
