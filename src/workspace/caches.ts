import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import type { Env } from '../options/options.js'
import { isFolder, namesIn, realPath } from './paths.js'
import { homeOf } from './project.js'

/** A package cache of the user's. Each is a folder of packages, never the tool's home with its credentials. */
export interface Cache {
  name: string
  /** Where the tool looks, relative to the home folder. */
  inHome: string
  /** The user's copy, which is never written. */
  original: string
  /** The tool cannot use it unless it can write there. */
  needsWriting?: boolean
}

export function findCaches(env: Env): Cache[] {
  const home = homeOf(env)
  const under = (folder: string | undefined, rest = '') => folder && join(folder, rest)
  const xdg = env.XDG_CACHE_HOME
  const known: [name: string, inHome: string, moved?: string, needsWriting?: boolean][] = [
    ['npm', '.npm/_cacache', under(env.npm_config_cache, '_cacache')],
    ['corepack', '.cache/node/corepack', env.COREPACK_HOME],
    ['pip', '.cache/pip', env.PIP_CACHE_DIR ?? under(xdg, 'pip'), true],
    ['uv', '.cache/uv', env.UV_CACHE_DIR ?? under(xdg, 'uv'), true],
    ['maven', '.m2/repository'],
    ['maven-wrapper', '.m2/wrapper'],
    ['gradle', '.gradle/caches/modules-2', under(env.GRADLE_USER_HOME, 'caches/modules-2'), true],
    ['gradle-wrapper', '.gradle/wrapper', under(env.GRADLE_USER_HOME, 'wrapper'), true],
    ['cargo', '.cargo/registry', under(env.CARGO_HOME, 'registry')],
    ['go', 'go/pkg/mod', env.GOMODCACHE ?? under(env.GOPATH?.split(':')[0], 'pkg/mod')],
  ]
  return known.flatMap(([name, inHome, moved, needsWriting]) => {
    const original = realPath(moved || join(home, inHome))
    return original && isFolder(original) ? [{ name, inHome, original, needsWriting }] : []
  })
}

/** Where the sandbox shows a cache. The home folder only links there, so that no mount point is the agent's. */
export function cacheMountPoint({ name }: Cache): string {
  return `/var/cache/${name}`
}

/** Where one workspace keeps what its commands add to a cache. */
export function additionsTo(cache: Cache, base: string): string {
  return join(base, 'caches', cache.name)
}

export interface CacheUse {
  base: string
  /** The bases of the workspaces that prepared this one, oldest first. */
  preparedIn: readonly string[]
  network: boolean
  /** Whether additions must outlast the command. */
  lasting: boolean
  /** Differs between commands that run at the same time. */
  lane: number
}

/** The user's cache with this workspace's additions on top. */
export function overlaidCache(cache: Cache, { base, preparedIn, lasting, lane }: CacheUse): string[] {
  const own = additionsTo(cache, base)
  const below = [cache.original, ...preparedIn.map((earlier) => additionsTo(cache, earlier)).filter(isFolder)]
  const sources = below.flatMap((folder) => ['--overlay-src', folder])
  // Unmounting an overlay flushes the whole disk under its top layer, which takes seconds on a busy machine.
  if (!lasting) return [...sources, '--overlay-src', own, '--tmp-overlay', cacheMountPoint(cache)]
  const work = join(base, 'overlays', `${cache.name}-${lane}`)
  mkdirSync(work, { recursive: true })
  return [...sources, '--overlay', own, work, cacheMountPoint(cache)]
}

/** With no overlay: the user's cache read-only, until this workspace has downloads of its own or may make some. */
export function plainCache(cache: Cache, { base, network }: CacheUse): string[] {
  const own = additionsTo(cache, base)
  if (!network && !cache.needsWriting && namesIn(own).length === 0) {
    return ['--ro-bind', cache.original, cacheMountPoint(cache)]
  }
  const shared = [
    '--ro-bind',
    cache.original,
    `/var/cache/shared/${cache.name === 'gradle' ? 'modules-2' : cache.name}`,
  ]
  const forGradle =
    cache.name === 'gradle' ? [...shared, '--setenv', 'GRADLE_RO_DEP_CACHE', '/var/cache/shared'] : []
  return ['--bind', own, cacheMountPoint(cache), ...forGradle]
}
