import type { Settings } from '../spec/settings.js'

/** The spec's commands that are set, in the order in which they run. */
export function commandsOf({ fmtCmd, buildCmd, lintCmd, testCmd }: Settings): string[] {
  return [fmtCmd, buildCmd, lintCmd, testCmd].flatMap((command) => command || [])
}

/** The names that these commands may run as scripts of a package.json. */
export function scriptsNamedIn(commands: string): string[] {
  const runs =
    /\b(?:npm|pnpm|yarn|bun)\s+(?:-\S+\s+)*(?:run(?:-script)?\s+(?:-\S+\s+)*)?([\w:.-]+)|node --run[ =]([\w:.-]+)/g
  return [...commands.matchAll(runs)].map(([, name, byNode]) =>
    name === 't' ? 'test' : (name ?? byNode ?? ''),
  )
}
