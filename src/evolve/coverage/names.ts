import type { Scenario, Spec } from '../spec/read.js'

const NOT_ASCII = /[^ -~]/

/** Equal for two labels that differ only in case, spacing, the style of quotes or Unicode form. */
export function labelKey(label: string): string {
  const plain = NOT_ASCII.test(label)
    ? label.normalize('NFKC').toUpperCase().replace(/[‘’]/g, "'").replace(/[“”]/g, '"')
    : label
  return plain.toLowerCase().replace(/\s+/g, '')
}

/** Equal for one name in snake case, camel case and prose. `1.5` and `15` stay apart. */
export function spellingKey(name: string): string {
  const isAscii = !NOT_ASCII.test(name)
  const lower = (isAscii ? name : name.normalize('NFKC').toUpperCase()).toLowerCase()
  const gaps = isAscii ? /[^a-z\d]+/g : /[^\p{L}\p{M}\p{N}]+/gu
  if (!/\d\D{1,3}\d/.test(lower)) return lower.replace(gaps, '')
  return lower.replace(gaps, ' ').replace(/(?<!\d) | (?!\d)/g, '')
}

/** The labels that name each scenario, from the shortest to the one that no other scenario has. */
export function labelsOf({ scenarios }: Pick<Spec, 'scenarios'>): Map<Scenario, string[]> {
  const labels = new Map<Scenario, string[]>()
  for (const namesakes of groupBy(scenarios, ({ name }) => labelKey(name)).values()) {
    for (const twins of groupBy(namesakes, ({ feature }) =>
      namesakes.length > 1 ? labelKey(feature) : '',
    ).values()) {
      for (const [index, scenario] of twins.entries()) {
        const { feature, name } = scenario
        const full = `${feature} / ${name}`.trim()
        labels.set(
          scenario,
          namesakes.length === 1 ? [name] : [name, index === 0 ? full : `${full} (${index + 1})`],
        )
      }
    }
  }
  return labels
}

/**
 * The words of the marker that covers this scenario and no other, as in `BDD: Login`, without the comment sign.
 * A repeated name gets its feature, and a name repeated within a feature also its number.
 */
export function markerFor(scenario: Scenario, spec: Pick<Spec, 'scenarios'>): string {
  const key = labelKey(scenario.name)
  const namesakes = spec.scenarios.filter(({ name }) => labelKey(name) === key)
  const own = namesakes.find(({ uri, line }) => uri === scenario.uri && line === scenario.line)
  return `BDD: ${(own && labelsOf({ scenarios: namesakes }).get(own)?.at(-1)) ?? scenario.name}`
}

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>()
  for (const item of items) {
    const key = keyOf(item)
    const group = groups.get(key)
    if (group) group.push(item)
    else groups.set(key, [item])
  }
  return groups
}
