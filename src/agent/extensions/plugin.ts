import { basename, join, posix, relative, resolve } from 'node:path'
import { Problem } from '../../input/problem.js'
import { readText } from '../../input/text.js'
import { namesIn } from '../../workspace/paths.js'
import { statOf, within } from '../files.js'
import { hookEvents } from '../guardrails/settings.js'
import { readFrontmatter } from '../guidance/frontmatter.js'
import { sourceFiles } from '../guidance/sources.js'
import { Json } from '../json.js'
import { type ServerEntry, serversIn } from './servers.js'

const MANIFEST = '.claude-plugin/plugin.json'
/** Of a project that is itself a plugin only these are taken, since the rest holds its scenarios. */
const USUAL_PARTS =
  /^(\.claude-plugin|\.mcp\.json|\.lsp\.json|SKILL\.md|skills|commands|agents|hooks|bin|scripts|references|assets|templates)$/

/** A Claude Code plugin. Paths are relative to `folder`, which is absolute. */
export interface Plugin {
  name: string
  folder: string
  /** What an agent may see of it. */
  files: string[]
  /** Each SKILL.md and command, with the name that its path gives it. */
  skills: { file: string; name: string }[]
  servers: ServerEntry[]
  /** What only Claude Code can honour. `file` is relative to the project root. */
  beyondSkills: { kind: string; file: string }[]
}

export function readPlugin(projectRoot: string, path: string): Plugin {
  const folder = resolve(projectRoot, path).replace(/\/\.claude-plugin(\/plugin\.json)?$/, '')
  const label = relative(projectRoot, folder) || '.'
  if (!statOf(folder)?.isDirectory())
    throw new Problem(`there is no plugin folder "${label}".`, 'Paths start at the project root.')
  const parts = new Parts(projectRoot, folder)
  const name = parts.manifest?.field('name').text() ?? basename(folder)
  if (!/^\w[\w.-]*$/.test(name)) {
    throw new Problem(
      `"${name}" cannot be a plugin's name.`,
      `Give it one such as my-plugin, in ${join(label, MANIFEST)}.`,
    )
  }
  const skillFolders = ['skills', ...parts.paths('skills')]
  const commands = parts.paths('commands', 'commands')
  const tops = [...skillFolders, ...commands, ...parts.paths('agents')].map((each) => each.split('/')[0])
  const isProject = within(folder, projectRoot) !== undefined
  const files = sourceFiles(
    folder,
    label,
    (file) => !isProject || file.includes('/') || USUAL_PARTS.test(file) || tops.includes(file),
  )
  const skills = [...skillsAmong(files, skillFolders, name), ...commandsAmong(files, commands)]
  const servers = parts.configs('mcpServers', '.mcp.json').flatMap((json) => serversIn(json, folder, name))
  const beyondSkills = parts
    .beyond(files, skills)
    .map(({ kind, file }) => ({ kind, file: join(label, file) }))
  if (skills.length + servers.length + beyondSkills.length > 0)
    return { name, folder, files, skills, servers, beyondSkills }
  const isMarketplace = namesIn(join(folder, '.claude-plugin')).includes('marketplace.json')
  const remedy = isMarketplace
    ? 'It is a marketplace: name the folder of one of its plugins.'
    : 'Name the folder that holds skills/ or commands/.'
  throw new Problem(`the plugin "${label}" has no skill, command, server, agent or hook.`, remedy)
}

function skillsAmong(files: readonly string[], folders: readonly string[], plugin: string): Plugin['skills'] {
  const found = files.filter((file) => {
    const paths = folders.map((folder) => within(folder, file) ?? '')
    return paths.some((path) => /^([^/]+\/)?SKILL\.md$/.test(path))
  })
  if (found.length === 0 && files.includes('SKILL.md')) found.push('SKILL.md')
  return found.map((file) => ({ file, name: basename(posix.dirname(`${plugin}/${file}`)) }))
}

function commandsAmong(files: readonly string[], places: readonly string[]): Plugin['skills'] {
  return files.flatMap((file) => {
    const path = places.map((place) => within(place, file)).find((each) => each !== undefined)
    if (path === undefined || !file.endsWith('.md')) return []
    return [{ file, name: (path || basename(file)).slice(0, -'.md'.length).replaceAll('/', ':') }]
  })
}

/** Finds a plugin's parts where its manifest says, or else in their usual places. */
class Parts {
  readonly manifest?: Json

  constructor(
    private readonly projectRoot: string,
    private readonly folder: string,
  ) {
    this.manifest = this.read(MANIFEST)[0]
  }

  paths(field: string, ...otherwise: string[]): string[] {
    const paths = this.entries(field).map((entry) => this.pathIn(entry))
    return paths.length > 0 ? paths : otherwise
  }

  /** The usual file, and what the manifest adds in further files or in place. */
  configs(field: string, usual: string): Json[] {
    const added = this.entries(field).flatMap((entry) =>
      typeof entry.value === 'string' ? this.read(this.pathIn(entry)) : [entry],
    )
    return [...this.read(usual), ...added]
  }

  beyond(files: readonly string[], skills: Plugin['skills']): Plugin['beyondSkills'] {
    const hasEvents = (json: Json) =>
      hookEvents(json.field('hooks').isPresent ? json.field('hooks') : json).length > 0
    const hooks = this.configs('hooks', 'hooks/hooks.json').some(hasEvents)
    const hooked = skills.filter(({ file }) =>
      readFrontmatter(readText(this.projectRoot, join(this.folder, file))).fields.get('hooks'),
    )
    const placeOf = (usual: string) => (files.includes(usual) ? usual : MANIFEST)
    return [
      ...(hooks ? [{ kind: 'hooks', file: placeOf('hooks/hooks.json') }] : []),
      ...hooked.map(({ file }) => ({ kind: 'hooks', file })),
      ...commandsAmong(files, this.paths('agents', 'agents')).map(({ file }) => ({ kind: 'agents', file })),
      ...(this.configs('lspServers', '.lsp.json').length > 0
        ? [{ kind: 'language servers', file: placeOf('.lsp.json') }]
        : []),
    ]
  }

  private read(path: string): Json[] {
    const file = join(this.folder, path)
    return statOf(file) ? [Json.read(this.projectRoot, file)] : []
  }

  private entries(field: string): Json[] {
    const value = this.manifest?.field(field)
    if (!value?.isPresent) return []
    return Array.isArray(value.value) ? value.items() : [value]
  }

  private pathIn(entry: Json): string {
    const path = within(this.folder, resolve(this.folder, entry.text()))
    if (path !== undefined && statOf(join(this.folder, path))) return path
    throw entry.problem(
      `the plugin has nothing at "${entry.text()}".`,
      "Give a path from the plugin's folder.",
    )
  }
}
