import type { Scenario, Spec } from '../spec/read.js'
import { filesUnder, readSource } from './files.js'
import { groupBy, labelKey, labelsOf, spellingKey } from './names.js'
import type { Unit } from './source.js'
import { mayHoldTests, readTests } from './tests.js'

export interface CoveringTest {
  name: string
  /** Where it is declared. */
  line: number
  /** Where its decorators begin. */
  firstLine: number
}

export interface ScenarioCoverage extends Scenario {
  covered: boolean
  by: 'marker' | 'name' | null
  /** The file of the test that covers it. */
  file: string | null
  test: CoveringTest | null
}

/** A marker that covers nothing. */
export interface StrayMarker {
  file: string
  line: number
  label: string
  cause: 'no such scenario' | 'no test' | 'skipped test'
}

export interface Coverage {
  /** In the order of the spec. */
  scenarios: ScenarioCoverage[]
  covered: number
  total: number
  strays: StrayMarker[]
}

/** A test's claim to cover whichever scenario has this key. */
interface Claim {
  key: string
  file: string
  test: CoveringTest
}

/** Reads the tests under `root` and runs none. With `strict`, only markers count. */
export function coverageOf(root: string, spec: Pick<Spec, 'scenarios'>, { strict = false } = {}): Coverage {
  const labels = labelsOf(spec)
  const scenarios = spec.scenarios.map((scenario): ScenarioCoverage => ({
    ...scenario,
    covered: false,
    by: null,
    file: null,
    test: null,
  }))
  const exact = spec.scenarios.map((scenario) => {
    const [name = '', full = `${scenario.feature} / ${name}`] = labels.get(scenario) ?? []
    return { name: labelKey(name), full: labelKey(full) }
  })
  const spellings = strict ? [] : scenarios.map(({ name }) => spellingKey(name))
  const known = new Set(exact.flatMap(({ name, full }) => [name, full]))
  const { marked, named, strays } = claimsUnder(root, known, new Set(spellings.filter(Boolean)))
  const byLabel = groupBy(marked, ({ key }) => key)
  // A claim is used up, so that one test does not pass for two scenarios of one name.
  for (const form of ['full', 'name'] as const)
    for (const [index, scenario] of scenarios.entries())
      if (!scenario.covered) cover(scenario, 'marker', byLabel.get(exact[index]?.[form] ?? '')?.shift())
  const bySpelling = groupBy(named, ({ key }) => key)
  let position = 0
  for (const [key, namesakes] of groupBy(scenarios, () => spellings[position++] ?? ''))
    coverByName(namesakes, bySpelling.get(key) ?? [])
  return {
    scenarios,
    covered: scenarios.filter(({ covered }) => covered).length,
    total: scenarios.length,
    strays,
  }
}

function cover(scenario: ScenarioCoverage, by: 'marker' | 'name', claim: Claim | undefined): void {
  if (claim) Object.assign(scenario, { covered: true, by, file: claim.file, test: claim.test })
}

/** Among scenarios spelt alike, a test goes to the one it names exactly, whose feature its path names, or that is first. */
function coverByName(namesakes: readonly ScenarioCoverage[], claims: readonly Claim[]): void {
  const taken = new Set(namesakes.map(({ test }) => test))
  const free = claims.filter(({ test }) => !taken.has(test))
  const isExact = (scenario: Scenario, { test }: Claim) => labelKey(test.name) === labelKey(scenario.name)
  const isNear = ({ feature }: Scenario, { file }: Claim) => spellingKey(file).includes(spellingKey(feature))
  const isBoth = (scenario: Scenario, claim: Claim) => isExact(scenario, claim) && isNear(scenario, claim)
  const preferences = namesakes.length > 1 && namesakes.length < 100 ? [isBoth, isNear, isExact] : []
  for (const fits of [...preferences, () => true]) {
    for (const scenario of namesakes) {
      const index = scenario.covered ? -1 : free.findIndex((claim) => fits(scenario, claim))
      if (index >= 0) cover(scenario, 'name', free.splice(index, 1)[0])
    }
  }
}

function claimsUnder(root: string, labels: ReadonlySet<string>, spellings: ReadonlySet<string>) {
  const [marked, named, strays]: [Claim[], Claim[], StrayMarker[]] = [[], [], []]
  for (const file of filesUnder(root, mayHoldTests)) {
    const found = readTests(file, readSource(root, file))
    if (!found) continue
    const { source, tests, markers } = found
    const described = new Map<Unit, CoveringTest>()
    const claim = (key: string, unit: Unit): Claim => {
      const { name, at, start } = unit
      const test = described.get(unit) ?? { name, line: source.lineAt(at), firstLine: source.lineAt(start) }
      described.set(unit, test)
      return { key, file, test }
    }
    for (const { label, at, test } of markers) {
      const key = labelKey(label)
      const cause = !labels.has(key) ? 'no such scenario' : test ? 'skipped test' : 'no test'
      if (labels.has(key) && test && !test.skipped) marked.push(claim(key, test))
      else strays.push({ file, line: source.lineAt(at), label: label.trim(), cause })
    }
    for (const test of spellings.size > 0 ? tests : []) {
      const key = test.skipped ? undefined : (spelt(test.title, spellings) ?? spelt(test.name, spellings))
      if (key) named.push(claim(key, test))
    }
  }
  return { marked, named, strays }
}

/** The scenario's spelling that a test's name is, with or without what frameworks and habit put in front. */
function spelt(name: string | undefined, spellings: ReadonlySet<string>): string | undefined {
  if (name === undefined) return undefined
  const key = spellingKey(name)
  if (spellings.has(key)) return key
  const bare = key.replace(/^test/, '')
  return [bare, bare.replace(/^(?:scenario|bdd)/, '')].find((each) => spellings.has(each))
}
