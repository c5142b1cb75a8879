import { countUpTo, type Language, type Source, type Span, type Unit, unitAround } from './source.js'

export interface Marker {
  /** What follows `BDD:`. */
  label: string
  at: number
  /** Undefined for a marker that stands above no test. */
  test?: Unit
}

/** In characters, between a marker and its test. */
const FARTHEST = 10_000
const MARKER = /BDD(?<=(?:^|[\n#/*"'])[ \t!]{0,80}BDD)[ \t]?:([^\r\n]*)/g
const CLOSING = /\s*(?:\*+\/\s*\}?|"""|''')\s*$/
/** What may stand between a marker at the head of a file and the first test. */
const IMPORTS =
  /^\s*(?:(?:import|from|use|package)\b(?:[^\n({]|\([^)]*\)|\{[^}]*\})*|(?:const|let|var)\b[^=]*=\s*require\(.*)/gm

/** A marker belongs to the test below it or around it. Above a suite, it belongs to the suite's tests. */
export function markersIn(source: Source, units: readonly Unit[], language: Language): Marker[] {
  if (!source.text.includes('BDD')) return []
  const markers: Marker[] = []
  for (const { 1: rest = '', index: at } of source.text.matchAll(MARKER)) {
    const comment = commentAround(source, at)
    if (!comment) continue
    const label = rest.slice(0, comment.end - source.text.indexOf(':', at) - 1)
    const isBlock = !/^(?:#|\/\/)/.test(source.text.slice(comment.start, comment.start + 2))
    const owner = ownerOf(source, units, language, comment, at + rest.length)
    markers.push({
      label: isBlock ? label.replace(CLOSING, '') : label,
      at,
      test: owner && testOf(owner, units),
    })
  }
  return markers
}

/** A Python docstring counts as a comment. */
function commentAround({ comments, code, text }: Source, at: number): Span | undefined {
  const comment = comments[countUpTo(comments, at, ({ start }) => start) - 1]
  if (comment && at < comment.end) return comment
  const start = code[at] === ' ' ? code.lastIndexOf('"', at) : -1
  const isDocstring =
    start >= 0 &&
    /^("""|''')/.test(text.slice(start, start + 3)) &&
    /:\s*$/.test(code.slice(Math.max(0, start - 200), start))
  return isDocstring ? { start, end: code.indexOf('"', at) + 1 } : undefined
}

function ownerOf(source: Source, units: readonly Unit[], language: Language, comment: Span, from: number) {
  const { code, text } = source
  const around = unitAround(units, comment.start)
  const index = countUpTo(units, comment.start, ({ start }) => start)
  const [before, below] = [units[index - 1], units[index]]
  const lineStart = text.lastIndexOf('\n', comment.start) + 1
  const endsLine = before && before.end > lineStart && source.next(lineStart) < comment.start
  if (endsLine) return around && around.start >= lineStart ? around : before
  if (code[comment.start] === '"' || (around && comment.start < around.at)) return around
  const inside = around?.kind === 'test' ? around : undefined
  const next = source.next(comment.end)
  if (next - from > FARTHEST) return inside
  const isJustBelow = below && (next >= below.start || leadsTo(source, next, below, index === 0))
  // The marker of a test that was commented out or deleted does not pass to the next test.
  const between = text.slice(from, isJustBelow ? Math.max(next, below.start) : next)
  if (language.declaration.test(between) || /\n[ \t\r]*\n[^]*BDD ?:/.test(between)) return undefined
  return isJustBelow ? below : inside
}

function leadsTo({ code }: Source, from: number, unit: Unit, isFirst: boolean): boolean {
  if (unit.start - from > FARTHEST) return false
  const between = code.slice(from, unit.start)
  return /^(?:await|pub)?$/.test((isFirst ? between.replace(IMPORTS, '') : between).trim())
}

/** A suite stands for its first test that runs. */
function testOf(owner: Unit, units: readonly Unit[]): Unit | undefined {
  if (owner.kind === 'test') return owner
  let first: Unit | undefined
  for (let index = countUpTo(units, owner.start, ({ start }) => start); index < units.length; index++) {
    const unit = units[index]
    if (!unit || unit.start >= owner.end) break
    if (unit.kind === 'test' && !unit.skipped) return unit
    if (unit.kind === 'test') first ??= unit
  }
  return first
}
