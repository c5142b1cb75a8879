import { posix, resolve } from 'node:path'
import { readText } from '../../input/text.js'
import type { HarnessName } from '../../options/options.js'
import type { Workspace } from '../../workspace/workspace.js'
import type { InstalledGuidance } from '../agent.js'
import { carry } from './carriers.js'
import { findGuidance, type FoundGuidance } from './find.js'
import { readFrontmatter } from './frontmatter.js'
import { Installer } from './installer.js'
import { skillHome, SKILLS_FOLDER } from './layout.js'
import { descriptionOf } from './skills.js'

interface Order {
  projectRoot: string
  path: string
  at?: string
  harness: HarnessName
}

/** Puts guidance where the harness looks for it, out of git's sight. */
export function installGuidance(workspace: Workspace, order: Order): InstalledGuidance[] {
  const installer = Installer.of(workspace)
  const found = findGuidance(order.projectRoot, order.path, order.at)
  const installed = found.flatMap((piece) => install(installer, piece, order))
  const carriers = new Set<string>()
  for (const piece of installed) {
    const carrier = piece.kind === 'instructions' && carry(installer, piece.path, order.harness)
    if (!carrier) continue
    carriers.add(carrier.path)
    if (carrier.path !== piece.path && carrier.carries.includes(piece.path)) piece.carrier = carrier.path
  }
  const added = [...carriers].filter((carrier) => !installer.belongsToFixture(carrier))
  workspace.hideFromGit([...new Set([...installed.map(({ path }) => path), ...added])])
  return installed
}

function install(installer: Installer, found: FoundGuidance, order: Order): InstalledGuidance[] {
  const { files, text, imported, ...piece } = found
  const { path, source } = piece
  const from = resolve(order.projectRoot, source)
  if (files) {
    const place = skillHome(path)
    const folder = place ? `${place.home}${SKILLS_FOLDER[order.harness]}/${place.name}` : path
    for (const file of files) {
      const to = posix.join(folder, file)
      if (file === 'SKILL.md') installer.add(to, readText(from, file), source)
      else installer.copy(resolve(from, file), to, source)
    }
    return [{ ...piece, path: folder }]
  }
  if (piece.kind === 'skill' && order.harness === 'codex')
    return [commandAsSkill(installer, piece, readText(order.projectRoot, source))]
  if (imported && installer.belongsToFixture(path) && installer.read(path) === text) return []
  // An AGENTS.md that is only imported counts too, since Codex's carrier is written over it.
  const instructs = piece.kind === 'instructions' || posix.basename(path) === 'AGENTS.md'
  if (text === undefined) installer.copy(from, path, source)
  else if (instructs) addInstructions(installer, path, text, source)
  else if (installer.instructions.get(path) !== text) installer.add(path, text, source)
  return [piece]
}

/** Codex has no commands, and lists only skills that give their name and description. */
function commandAsSkill(installer: Installer, command: InstalledGuidance, text: string): InstalledGuidance {
  const path = `${skillHome(command.path)?.home}${SKILLS_FOLDER.codex}/${command.name}`
  const document = readFrontmatter(text)
  const fields = `name: ${JSON.stringify(command.name)}\ndescription: ${JSON.stringify(descriptionOf(document))}`
  installer.add(`${path}/SKILL.md`, `---\n${fields}\n---\n${document.body}`, command.source)
  return { ...command, path }
}

/** Instructions from several steps that go to one file follow one another in it. */
function addInstructions(installer: Installer, path: string, text: string, source: string): void {
  const before = installer.instructions.get(path)
  if (before !== undefined && `\n${before.trim()}\n`.includes(`\n${text.trim()}\n`)) return
  const all = before === undefined ? text : `${before.trimEnd()}\n\n${text}`
  installer.write(path, all, source)
  installer.instructions.set(path, all)
}
