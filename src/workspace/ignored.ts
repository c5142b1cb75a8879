import ignore, { type Ignore } from 'ignore'

/** What tools leave behind, as lines of a .gitignore. */
export const TOOL_CACHES = [
  'node_modules',
  '__pycache__/',
  '*.pyc',
  '*.egg-info/',
  '.venv/',
  'venv/',
  '.pytest_cache/',
  '.mypy_cache/',
  '.ruff_cache/',
  '.hypothesis/',
  '.tox/',
  '.nox/',
  '.coverage',
  '.gradle/',
  '.nyc_output/',
  '.eslintcache',
  '*.tsbuildinfo',
  '.DS_Store',
]

// These names are a tool's output only beside that tool's project file.
const BUILD_FOLDERS = new Map([
  ['pom.xml', 'target'],
  ['Cargo.toml', 'target'],
  ['build.gradle', 'build'],
  ['build.gradle.kts', 'build'],
])

const TOOL_CACHE = new RegExp(
  `^(?:${TOOL_CACHES.map((line) => line.replaceAll('.', '\\.').replace('*', '.*')).join('|')}|node_modules/|\\.git/?)$`,
)

/** The ignore rules of a tree at one moment. Folders are '' or end in a slash, and so do folders' names. */
export class IgnoreRules {
  private readonly byFolder = new Map<string, Ignore>()
  /** Relative to the root, each ending in a slash. */
  readonly buildFolders = new Set<string>()

  learn(folder: string, names: readonly string[], gitignore: string | undefined): void {
    for (const name of names) {
      const output = BUILD_FOLDERS.get(name)
      if (output) this.buildFolders.add(`${folder}${output}/`)
    }
    if (gitignore)
      this.byFolder.set(folder, ignore({ ignorecase: false, allowRelativePaths: true }).add(gitignore))
  }

  /** A test for the names in `folder`, which is not ignored itself. As in git, the nearest .gitignore wins. */
  within(folder: string): (name: string) => boolean {
    const nearestFirst: [string, Ignore][] = []
    for (let end = folder.length; ; end = folder.lastIndexOf('/', end - 2) + 1) {
      const rules = this.byFolder.get(folder.slice(0, end))
      if (rules) nearestFirst.push([folder.slice(end), rules])
      if (end === 0) break
    }
    return (name) => {
      if (TOOL_CACHE.test(name) || this.buildFolders.has(folder + name)) return true
      for (const [between, rules] of nearestFirst) {
        const { ignored, unignored } = rules.test(between + name)
        if (ignored || unignored) return ignored
      }
      return false
    }
  }
}
