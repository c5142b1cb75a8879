import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Coverage } from './coverage.js'
import { groupBy, markersFor } from './names.js'
import { readTests } from './tests.js'

export interface Insertion {
  file: string
  /** The line that it goes above, as the file is now. */
  line: number
  /** The whole comment. */
  marker: string
  test: string
}

export interface Marking {
  /** The new bytes of each file that changes. */
  files: Map<string, Buffer>
  insertions: Insertion[]
  /** Markers that cannot go above their test, since it shares its line with other code. */
  unplaced: Insertion[]
}

const BOM = '\xEF\xBB\xBF'
/** A comment that acts on the line below it, from which it must not be parted. */
const DIRECTIVE = /^\s*\/[/*]\s*(?:\S+-(?:disable-next-line|ignore)|@ts-expect-error)\b/

/** Works out a marker for each test that covers a scenario by name. It writes nothing. */
export function markingOf(root: string, { scenarios }: Coverage): Marking {
  const markers = markersFor(scenarios)
  const wanted = scenarios.flatMap(({ by, file, test }, index): Insertion[] => {
    if (by !== 'name' || !file || !test) return []
    const marker = `${file.endsWith('.py') ? '#' : '//'} ${markers[index]}`
    return [{ file, line: test.firstLine, marker, test: test.name }]
  })
  const marking: Marking = { files: new Map(), insertions: [], unplaced: [] }
  for (const [file, all] of groupBy(wanted, ({ file }) => file)) {
    const before = readFileSync(join(root, file))
    const placed = placedIn(file, withMarkers(before, all))
    const fitting = all.filter(({ marker, test }) =>
      placed.has(`${marker.replace(/^\S+ BDD:/, '')}\n${test}`),
    )
    const fits = new Set(fitting)
    for (const insertion of all) marking[fits.has(insertion) ? 'insertions' : 'unplaced'].push(insertion)
    if (fitting.length > 0) marking.files.set(file, withMarkers(before, fitting))
  }
  return marking
}

/** Reads the result back, so that no marker is written that would not be found with its test. */
function placedIn(file: string, bytes: Buffer): Set<string> {
  const markers = readTests(file, bytes.toString())?.markers ?? []
  return new Set(markers.map(({ label, test }) => `${label}\n${test?.name}`))
}

/** Works on bytes, so that all else stays as it was saved, whatever its encoding. */
function withMarkers(bytes: Buffer, insertions: readonly Insertion[]): Buffer {
  const text = bytes.toString('latin1')
  const bom = text.startsWith(BOM) ? BOM : ''
  const lines = text.slice(bom.length).split(/(?<=\n)/)
  const marked = [...lines]
  for (const { line, marker } of insertions) {
    const own = lines[line - 1] ?? ''
    const end = (own.endsWith('\n') ? own : lines[line - 2])?.endsWith('\r\n') ? '\r\n' : '\n'
    let index = line - 1
    while (DIRECTIVE.test(lines[index - 1] ?? '')) index--
    marked[index] =
      `${/^[ \t]*/.exec(own)?.[0]}${Buffer.from(marker).toString('latin1')}${end}${marked[index]}`
  }
  return Buffer.from(bom + marked.join(''), 'latin1')
}
