import { posix } from 'node:path'
import type { HarnessName } from '../../options/options.js'
import { withImports } from './imports.js'
import type { Installer } from './installer.js'
import { instructionsHome, readInstructions, RULES_FOLDER } from './layout.js'

/**
 * Makes the instructions installed for the folder `home` reach a harness that does not read files of
 * their names. Returns the file that carries them, if one is needed.
 */
export function carry(installer: Installer, home: string, harness: HarnessName): string | undefined {
  if (harness === 'builtin') return undefined
  return harness === 'codex' ? carryToCodex(installer, home) : carryToClaudeCode(installer, home)
}

/** Any CLAUDE.md hides every AGENTS.md, but rules always load, and no file is loaded twice. */
function carryToClaudeCode(installer: Installer, home: string): string | undefined {
  const text = installer.instructions.get(`${home}AGENTS.md`)
  if (text === undefined) return undefined
  if (installer.read(`${home}CLAUDE.md`) === text) return `${home}CLAUDE.md`
  const carrier = `${home}${RULES_FOLDER}/agents.md`
  installer.write(carrier, '@../../AGENTS.md\n', 'AGENTS.md')
  return carrier
}

/** Codex reads one file a folder, AGENTS.override.md or else AGENTS.md, and follows no imports. */
function carryToCodex(installer: Installer, home: string): string | undefined {
  const own = `${home}AGENTS.md`
  const others = [...installer.instructions.keys()].filter(
    (path) => path !== own && instructionsHome(path) === home,
  )
  if (others.length === 0) return undefined
  const isFixtures = installer.belongsToFixture(own)
  const ownText = (isFixtures ? installer.read(own) : installer.instructions.get(own)) ?? ''
  const { root } = installer.workspace
  const seen = new Set([posix.join(root, own)])
  const read = (path: string) => scoped(path, installer.read(path))
  const passages = others.flatMap((path) => withImports(posix.join(root, path), read, seen))
  const texts = new Set([ownText.trim(), ...passages.map(({ text }) => text)].filter(Boolean))
  const carrier = isFixtures ? `${home}AGENTS.override.md` : own
  installer.write(carrier, `${[...texts].join('\n\n')}\n`, others.join(', '))
  return carrier
}

function scoped(path: string, text: string | undefined): string | undefined {
  if (text === undefined) return undefined
  const { body, globs } = readInstructions(path, text)
  return globs.length > 0 ? `For files that match ${globs.join(', ')}:\n\n${body.trim()}` : body
}
