import type { Scenario, Spec } from '../spec/read.js'
import { type Claim, claimsUnder, type CoveringTest, type StrayMarker } from './claims.js'
import { fullLabels, groupBy, labelKey, signsDiffer, spellingKey } from './names.js'

interface ScenarioCoverage extends Scenario {
  covered: boolean
  by: 'marker' | 'name' | null
  /** The file of the test that covers it. */
  file: string | null
  test: CoveringTest | null
}

export interface Coverage {
  /** In the order of the spec. */
  scenarios: ScenarioCoverage[]
  covered: number
  total: number
  strays: StrayMarker[]
}

/** Beyond this many scenarios of one name, only markers with the feature tell them apart. */
const MAX_NAMESAKES = 200

/** Reads the tests under `root` and runs none. With `strict`, only markers count. */
export function coverageOf(root: string, spec: Pick<Spec, 'scenarios'>, { strict = false } = {}): Coverage {
  const scenarios = spec.scenarios.map(({ feature, name, uri, line, text }): ScenarioCoverage => {
    return { feature, name, uri, line, text, covered: false, by: null, file: null, test: null }
  })
  const full = fullLabels(scenarios).map(labelKey)
  const byName = groupBy(scenarios, ({ name }) => labelKey(name))
  const bySpelling = groupBy(strict ? [] : scenarios, ({ name }) => spellingKey(name))
  const claims = claimsUnder(root, new Set([...full, ...byName.keys()]), new Set(bySpelling.keys()))
  const marked = groupBy(claims.marked, ({ key }) => key)
  const named = groupBy(claims.named, ({ key }) => key)
  // A label that is one scenario's whole name does not also name another by its feature.
  for (const [index, scenario] of scenarios.entries())
    if (!byName.has(full[index] ?? '')) cover(scenario, 'marker', marked.get(full[index] ?? '')?.[0])
  for (const [key, namesakes] of byName) share(namesakes, marked.get(key) ?? [], 'marker')
  const markedTests = new Set(claims.marked.map(({ test }) => test))
  for (const [key, namesakes] of bySpelling) {
    if (!key) continue
    const free = named.get(key)?.filter(({ test }) => namesakes.length === 1 || !markedTests.has(test))
    share(namesakes, free ?? [], 'name')
  }
  const covered = scenarios.filter((scenario) => scenario.covered).length
  return { scenarios, covered, total: scenarios.length, strays: claims.strays }
}

function cover(
  scenario: ScenarioCoverage | undefined,
  by: 'marker' | 'name',
  claim: Claim | undefined,
): void {
  if (!claim || !scenario || scenario.covered) return
  if (by === 'name' && signsDiffer(claim.test.name, scenario.name)) return
  Object.assign(scenario, { covered: true, by, file: claim.file, test: claim.test })
}

/**
 * One test never passes for two scenarios of one name. It goes to the one whose feature its file or suite
 * names, or else to the first. A scenario may have many marked tests, so bare markers that tell nothing more
 * cover one scenario between them.
 */
function share(
  namesakes: readonly ScenarioCoverage[],
  claims: readonly Claim[],
  by: 'marker' | 'name',
): void {
  if (namesakes.length === 1) return claims.forEach((claim) => cover(namesakes[0], by, claim))
  if (namesakes.length > MAX_NAMESAKES) return
  const described = namesakes.map((scenario) => ({
    scenario,
    name: labelKey(scenario.name),
    feature: spellingKey(scenario.feature),
  }))
  const undecided: Claim[] = []
  for (const claim of claims) {
    const [name, context] = [labelKey(claim.test.name), spellingKey(claim.context)]
    const exact = described.filter((each) => each.name === name)
    const alike = exact.length > 0 ? exact : described
    const near = alike.filter(({ feature }) => feature && context.includes(feature))
    const longest = Math.max(...near.map(({ feature }) => feature.length))
    const fitting = near.length > 0 ? near.filter(({ feature }) => feature.length === longest) : alike
    if (fitting.length === described.length) undecided.push(claim)
    else cover(fitting.find(({ scenario }) => by === 'marker' || !scenario.covered)?.scenario, by, claim)
  }
  const uncovered = namesakes.filter(({ covered }) => !covered)
  if (by === 'marker') cover(namesakes[0], by, undecided[0])
  else for (const [index, scenario] of uncovered.entries()) cover(scenario, by, undecided[index])
}
