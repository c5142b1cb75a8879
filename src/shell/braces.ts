/** No path is longer, and matching a longer glob can take quadratic time. */
export const LONGEST_GLOB = 4096
const MOST_ALTERNATIVES = 256
const INNERMOST = /(?<!\\)\{([^{}]*,[^{}]*|-?(?:0|[1-9]\d*)\.\.-?(?:0|[1-9]\d*))\}/

/** `a{b,c}` as `ab` and `ac`, `{1..3}` as three numbers. Nothing if it is too long or there are too many. */
export function expandBraces(text: string): string[] | undefined {
  if (text.length > LONGEST_GLOB) return undefined
  const done: string[] = []
  const pending = [text]
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    const match = INNERMOST.exec(next)
    if (!match?.[1]) {
      done.push(next)
      continue
    }
    const items = match[1].includes(',') ? match[1].split(',') : range(match[1])
    if (done.length + pending.length + items.length > MOST_ALTERNATIVES) return undefined
    const [head, tail] = [next.slice(0, match.index), next.slice(match.index + match[0].length)]
    pending.push(...items.reverse().map((item) => head + item + tail))
  }
  return [...new Set(done)]
}

function range(bounds: string): string[] {
  const [from = 0, to = 0] = bounds.split('..').map(Number)
  const length = Math.min(Math.abs(to - from), MOST_ALTERNATIVES) + 1
  return Array.from({ length }, (_, step) => String(from + step * Math.sign(to - from)))
}

export function escapeGlob(text: string): string {
  return text.replace(/[\\*?[\]{}()!+@|]/g, '\\$&')
}
