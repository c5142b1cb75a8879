import { filesUnder, readSource } from './files.js'
import { labelKey, spellingKey } from './names.js'
import type { Source, Unit } from './source.js'
import { mayHoldTests, readTests } from './tests.js'

export interface CoveringTest {
  name: string
  /** Where it is declared. */
  line: number
  /** Where its decorators begin. */
  firstLine: number
}

/** A marker that covers nothing. */
export interface StrayMarker {
  file: string
  line: number
  label: string
  cause: 'no such scenario' | 'no test' | 'skipped test'
}

/** A test's claim to cover a scenario with this key. */
export interface Claim {
  key: string
  file: string
  test: CoveringTest
  /** Its file and the names of its suites, which may tell which feature it is about. */
  context: string
}

export interface Claims {
  marked: Claim[]
  named: Claim[]
  strays: StrayMarker[]
}

/** Reads the tests under `root` for markers with one of `labels`, and for names with one of `spellings`. */
export function claimsUnder(
  root: string,
  labels: ReadonlySet<string>,
  spellings: ReadonlySet<string>,
): Claims {
  const claims: Claims = { marked: [], named: [], strays: [] }
  for (const file of filesUnder(root, mayHoldTests)) {
    const found = readTests(file, readSource(root, file))
    if (!found) continue
    const { source, tests, markers } = found
    const claim = claimant(file, source)
    for (const { label, at, test } of markers) {
      const key = labelKey(label)
      const cause = !labels.has(key) ? 'no such scenario' : test ? 'skipped test' : 'no test'
      if (labels.has(key) && test && !test.skipped) claims.marked.push(claim(key, test))
      else claims.strays.push({ file, line: source.lineAt(at), label: label.trim(), cause })
    }
    for (const test of spellings.size > 0 ? tests : []) {
      const key = test.skipped ? undefined : (spelt(test.title, spellings) ?? spelt(test.name, spellings))
      if (key) claims.named.push(claim(key, test))
    }
  }
  return claims
}

/** The claims of one test share its description, by which they are known to be one test's. */
function claimant(file: string, source: Source): (key: string, unit: Unit) => Claim {
  const described = new Map<Unit, CoveringTest>()
  return (key, unit) => {
    const { name, at, start } = unit
    const test = described.get(unit) ?? { name, line: source.lineAt(at), firstLine: source.lineAt(start) }
    described.set(unit, test)
    let context = file
    for (let suite = unit.parent; suite; suite = suite.parent) context += ` ${suite.title ?? suite.name}`
    return { key, file, test, context }
  }
}

/** The scenario's spelling that a test's name is, with or without what frameworks and habit put in front. */
function spelt(name: string | undefined, spellings: ReadonlySet<string>): string | undefined {
  if (name === undefined) return undefined
  const key = spellingKey(name)
  if (spellings.has(key)) return key
  const bare = key.startsWith('test') ? key.slice(4) : key
  if (spellings.has(bare)) return bare
  const unlabelled = bare.replace(/^(?:scenario|bdd)/, '')
  return spellings.has(unlabelled) ? unlabelled : undefined
}
