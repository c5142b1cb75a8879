import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { withStatDataOf } from './git-index.js'

const MOST_KEPT = 8
const LARGEST_KEPT_BYTES = 16 * 1024 * 1024

/** A `.git` folder, parents first. What has no content is a folder. */
type Repository = { path: string; mode: number; content?: Buffer }[]

function read(workTree: string): Repository | undefined {
  const folder = join(workTree, '.git')
  const listed = readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .sort()
    .map((path) => ({ path, stats: statSync(join(folder, path)) }))
  if (listed.reduce((sum, { stats }) => sum + stats.size, 0) > LARGEST_KEPT_BYTES) return undefined
  return listed.map(({ path, stats }) => ({
    path,
    mode: stats.mode,
    content: stats.isFile() ? readFileSync(join(folder, path)) : undefined,
  }))
}

/** Says whether it could. */
function write(repository: Repository, workTree: string): boolean {
  const theirs = repository.find(({ path }) => path === 'index')?.content
  const index = theirs && withStatDataOf(workTree, theirs)
  if (!index) return false
  mkdirSync(join(workTree, '.git'))
  for (const { path, mode, content } of repository) {
    const place = join(workTree, '.git', path)
    if (content) writeFileSync(place, content === theirs ? index : content, { mode })
    else mkdirSync(place)
  }
  return true
}

/** The same files make the same repository, so git makes it for one trial and the others get a copy. */
export class FirstCommits {
  private readonly made = new Map<string, Promise<Repository | undefined>>()

  /** `key` stands for all that shapes the repository which `make` leaves in `workTree`. */
  async supply(key: string, workTree: string, make: () => Promise<void>): Promise<void> {
    const earlier = this.made.get(key)
    if (earlier) {
      const repository = await earlier
      return repository && write(repository, workTree) ? undefined : make()
    }
    const making = make()
    const forget = () => void this.made.delete(key)
    this.made.set(key, making.then(() => read(workTree)).catch(forget))
    for (const old of [...this.made.keys()].slice(0, -MOST_KEPT)) this.made.delete(old)
    await making
  }
}
