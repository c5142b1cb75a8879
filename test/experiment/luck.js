/**
 * Whether an agent gets by without its rule, which it does three times in ten. Each situation has its own
 * count, so what some trials of it show does not depend on how other requests fall between them.
 */
export function luck() {
  const counts = new Map()
  return ({ system, prompt }) => {
    const situation = [prompt, ...(system.match(/^(- |Use tabs).*/gm) ?? [])].join('\n')
    const count = (counts.get(situation) ?? 0) + 1
    counts.set(situation, count)
    return (3 * count) % 10 < 3
  }
}
