import { spawnSync } from 'node:child_process'
import { join } from 'node:path'
import { Problem } from '../input/problem.js'
import { findCommit } from '../workspace/repository.js'
import type { Site } from '../workspace/workspace.js'

function git({ projectRoot, env }: Site, args: string[], extra = {}) {
  const scrubbed = { PATH: env.PATH, HOME: env.HOME, GIT_OPTIONAL_LOCKS: '0', ...extra }
  return spawnSync('git', args, { cwd: projectRoot, env: scrubbed, encoding: 'utf8' })
}

/** Writes the project's files as they were at `ref` under `folder`, and returns where the project's root is there. */
export function exportAt(site: Site, ref: string, folder: string): string {
  const { commit, top } = findCommit(site, ref)
  const own = { GIT_INDEX_FILE: join(folder, 'index') }
  const tree = join(folder, 'tree')
  for (const args of [
    ['read-tree', commit],
    ['checkout-index', '--all', `--prefix=${tree}/`],
  ]) {
    const { status, stderr } = git({ ...site, projectRoot: top }, args, own)
    if (status !== 0) throw new Problem(`the files at "${ref}" could not be read: ${stderr.trim()}`)
  }
  return join(tree, git(site, ['rev-parse', '--show-prefix']).stdout.trim())
}

/** The commit that the project is at, marked where tracked files have changed since. Absent outside git. */
export function describeCommit(site: Site): string | undefined {
  const { status, stdout } = git(site, ['rev-parse', '--verify', '--quiet', 'HEAD'])
  if (status !== 0) return undefined
  const dirty = git(site, ['status', '--porcelain', '--untracked-files=no']).stdout !== ''
  return `${stdout.trim()}${dirty ? '-dirty' : ''}`
}
