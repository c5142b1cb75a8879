import { execFile, spawnSync } from 'node:child_process'
import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join, relative, resolve } from 'node:path'
import { Problem } from '../input/problem.js'
import { FIXED_COMMIT } from './commit.js'
import { IDENTITY } from './home.js'
import { attempt, realPath } from './paths.js'
import { leftOutVersions, withoutPaths } from './rewrite.js'
import type { Site } from './workspace.js'

// Git runs outside the sandbox here, on the user's repository and on a clone that no command has touched yet.

/** No GIT_DIR or the like gets through, as one would when the suite runs from a git hook. */
function gitEnv({ env }: Site): NodeJS.ProcessEnv {
  return { PATH: env.PATH, HOME: env.HOME, XDG_CONFIG_HOME: env.XDG_CONFIG_HOME, GIT_OPTIONAL_LOCKS: '0' }
}

/** The commit that `ref` names, or HEAD, and where the project's repository is. */
export function findCommit(site: Site, ref?: string) {
  const ask = (...args: string[]) =>
    spawnSync('git', ['rev-parse', ...args], { cwd: site.projectRoot, env: gitEnv(site), encoding: 'utf8' })
  const where = ask('--show-toplevel', '--show-object-format', '--git-path', 'objects', '--git-path', 'index')
  if (where.error) throw new Problem('"this repository" needs git, which is not installed.', 'Install git.')
  if (where.status !== 0) {
    throw new Problem(
      `the project is not in a git repository that can be read: ${where.stderr.trim()}`,
      'Run "git init" and commit, or use a fixture.',
    )
  }
  const [top = '', format = '', ...paths] = where.stdout.split('\n')
  const [objects = '', index = ''] = paths.map((path) => resolve(realPath(site.projectRoot) ?? '', path))
  const commit = ask('--verify', '--quiet', '--end-of-options', `${ref ?? 'HEAD'}^{commit}`).stdout.trim()
  if (commit) return { top, format, objects, index, commit }
  if (ref === undefined)
    throw new Problem('the repository has no commit yet.', 'Commit something, or use a fixture.')
  throw new Problem(
    `the repository has no commit, branch or tag "${ref}".`,
    'Correct it, or fetch it: a checkout in CI is often shallow (fetch-depth: 0).',
  )
}

/** Runs git and gives its output, a byte to a character. */
type Git = (args: string[], options?: { input?: string; env?: NodeJS.ProcessEnv }) => Promise<string>

function gitIn(cwd: string, env: NodeJS.ProcessEnv, signal: AbortSignal): Git {
  const quiet = [
    '-c',
    'core.hooksPath=/dev/null',
    '-c',
    'core.fsmonitor=false',
    '-c',
    'core.splitIndex=false',
  ]
  return (args, options) =>
    new Promise((resolve, reject) => {
      const settings = {
        cwd,
        env: { ...env, ...options?.env },
        signal,
        encoding: 'latin1',
        maxBuffer: 2 ** 28,
      } as const
      const child = execFile('git', [...quiet, ...args], settings, (error, output, complaint) => {
        if (!error) resolve(output)
        else reject(new Problem(`the repository could not be cloned: ${complaint.trim() || error.message}`))
      })
      child.stdin?.on('error', () => {}).end(options?.input ?? '', 'latin1')
    })
}

/** A commit on top of `head` with what is not committed yet, less ignored files and untracked `.env` files. */
async function withUncommitted(git: Git, head: string): Promise<string> {
  await git(['add', '--update'])
  const untracked = (await git(['ls-files', '-z', '--others', '--exclude-standard'])).split('\0')
  const wanted = untracked.filter((path) => path && !/\/$|(^|\/)(\.env(\.[^/]*)?$|node_modules\/)/.test(path))
  await git(['update-index', '--add', '-z', '--stdin'], { input: wanted.map((path) => `${path}\0`).join('') })
  const tree = (await git(['write-tree'])).trim()
  if (tree === (await git(['rev-parse', `${head}^{tree}`])).trim()) return head
  const args = ['commit-tree', '--no-gpg-sign', '-p', head, '-m', 'Work in progress', tree]
  return (await git(args, { env: FIXED_COMMIT })).trim()
}

interface Clone {
  ref?: string
  leaveOut: readonly string[]
  /** Empty folders: for the clone, and for what is needed meanwhile. */
  into: string
  scratch: string
}

/**
 * Makes a clone of one branch that never held the paths in `leaveOut`. Its history is written anew and only what that
 * reaches is copied, so no object, ref, reflog or remote leads to them. The user's repository is only read.
 */
export async function cloneRepository(site: Site, clone: Clone, signal: AbortSignal): Promise<void> {
  const { top, format, objects, index, commit } = findCommit(site, clone.ref)
  const own = {
    GIT_OBJECT_DIRECTORY: join(clone.scratch, 'objects'),
    GIT_INDEX_FILE: join(clone.scratch, 'index'),
  }
  mkdirSync(join(own.GIT_OBJECT_DIRECTORY, 'info'), { recursive: true })
  writeFileSync(join(own.GIT_OBJECT_DIRECTORY, 'info/alternates'), `${objects}\n`)
  attempt(() => cpSync(index, own.GIT_INDEX_FILE, { preserveTimestamps: true }))
  const original = gitIn(top, { ...gitEnv(site), ...own }, signal)
  const tip = clone.ref === undefined ? await withUncommitted(original, commit) : commit

  const projectRoot = realPath(site.projectRoot) ?? site.projectRoot
  const named = clone.leaveOut.map((path) => resolve(projectRoot, path))
  const paths = named.flatMap((path) => [path, realPath(path) ?? path]).map((path) => relative(top, path))
  const log = ['log', '-z', '--raw', '--no-abbrev', '--format=', '--topo-order', '--root', '-m', '-M', '-l0']
  // Files may have been renamed since `ref`, so today's history is read as well.
  const tips = [tip, findCommit(site).commit]
  const isLeftOut = leftOutVersions(paths, await original([...log, '--no-show-signature', ...tips, '--']))
  const stream = await original(['fast-export', '--no-data', '--reencode=yes', tip])

  const git = gitIn(clone.into, { PATH: site.env.PATH, GIT_CONFIG_NOSYSTEM: '1' }, signal)
  const alternates = join(clone.into, '.git/objects/info/alternates')
  await git(['init', '--quiet', '--template=', '--initial-branch=main', `--object-format=${format}`])
  writeFileSync(alternates, `${own.GIT_OBJECT_DIRECTORY}\n${objects}\n`)
  await git(['fast-import', '--quiet'], { input: withoutPaths(stream, isLeftOut) })
  await git(['repack', '-a', '-d', '-q', '-n'])
  rmSync(alternates)
  await git(['prune', '--expire=now'])
  await git(['reset', '--quiet', '--hard'])
  for (const [key, value] of Object.entries(IDENTITY)) await git(['config', `user.${key}`, value])
}
