import { existsSync } from 'node:fs'
import { dirname, isAbsolute, join, resolve } from 'node:path'
import { Problem } from '../input/problem.js'
import { findCaches } from './caches.js'
import { FILE_VARIABLES } from './environment.js'
import { isWithin, linkTarget, pathEntries, realPath, rebase } from './paths.js'
import { homeOf, perSite, placesOf } from './project.js'
import { certificatesIn, packageSettings } from './settings.js'
import { toolchainPaths } from './toolchains.js'
import type { Site } from './workspace.js'

/** One thing that commands see at the path `at`. A later mount covers an earlier one. */
export type Mount = { at: string } & (
  | { kind: 'read' | 'write'; from: string }
  | { kind: 'link'; target: string }
  /** An empty folder over something secret. */
  | { kind: 'mask' }
)

export function mountAt(path: string, mounts: readonly Mount[]): Mount | undefined {
  return mounts.findLast(({ at }) => isWithin(path, at))
}

/** The place on this machine of a path as commands see it, with no link followed. */
export function onMachine(path: string, mounts: readonly Mount[]): string | undefined {
  const mount = mountAt(path, mounts)
  if (!mount || mount.kind === 'mask') return undefined
  return mount.kind === 'link' ? path : rebase(path, mount.at, mount.from)
}

/** Shows each path once, and neither shows nor leaves uncovered anything in `secret`. */
function show(paths: readonly string[], kind: 'read' | 'write', secret: readonly string[]): Mount[] {
  const mounts: Mount[] = []
  for (const at of [...new Set(paths)].sort()) {
    const from = realPath(at)
    if (!from || mountAt(at, mounts) || secret.some((folder) => isWithin(from, folder))) continue
    const target = dirname(at) === '/' && isWithin(from, '/usr') ? linkTarget(at) : undefined
    mounts.push(target ? { kind: 'link', at, target } : { kind, at, from })
  }
  return mounts
}

function masksOver(mounts: readonly Mount[], secret: readonly string[]): Mount[] {
  const outermost = secret.filter((path) => !secret.some((other) => other !== path && isWithin(path, other)))
  return mounts.flatMap((mount) =>
    'from' in mount
      ? outermost
          .filter((path) => path !== mount.from && isWithin(path, mount.from) && existsSync(path))
          .map((path) => ({ kind: 'mask' as const, at: rebase(path, mount.from, mount.at) }))
      : [],
  )
}

function writablePaths(site: Site): string[] {
  const written = site.sandbox === 'off' ? [] : site.sandbox.writable
  return written.map((entry) => {
    const path = resolve(site.projectRoot, entry.replace(/^~(?=\/|$)/, homeOf(site.env)))
    if (existsSync(path)) return path
    throw new Problem(
      `the option sandbox.writable names "${entry}", which does not exist.`,
      'Create it or take it out.',
    )
  })
}

function mountsFor(site: Site, certificates: readonly string[]): Mount[] {
  const { project, tempRoot } = placesOf(site)
  const home = homeOf(site.env)
  const named = FILE_VARIABLES.map((name) => site.env[name] ?? '').filter(isAbsolute)
  const shown = show([...toolchainPaths(site.env), ...named, ...certificates], 'read', project)
  const tools = shown.filter(
    (mount) => !('from' in mount) || !isWithin(tempRoot, mount.from) || mount.from !== tempRoot,
  )
  // A home folder under /opt or /usr is covered, and its toolchains are shown again.
  const homeMasks = masksOver(tools, [home])
  const inHome = toolchainPaths(site.env).filter((path) => homeMasks.length > 0 && isWithin(path, home))
  const readable = [...tools, ...homeMasks, ...show(inHome, 'read', project)]
  const writable = show(writablePaths(site), 'write', [])
  const [inside, outside] = [true, false].map((wanted) =>
    writable.filter(({ at }) => project.some((folder) => isWithin(realPath(at) ?? at, folder)) === wanted),
  )
  const open = [...readable, ...(outside ?? [])]
  const mounts = [...open, ...masksOver(open, [...project, tempRoot]), ...(inside ?? [])]
  // The node that runs us may be one of the project's dependencies.
  const node: Mount = { kind: 'read', at: process.execPath, from: process.execPath }
  return onMachine(node.at, mounts) ? mounts : [...mounts, node]
}

/** What every workspace of a site sees of this machine. */
export const viewOf = perSite((site) => {
  const { project } = placesOf(site)
  const isProjects = (path: string) => project.some((folder) => isWithin(realPath(path) ?? path, folder))
  const settings = packageSettings(site.env)
  const programs = pathEntries(site.env).filter(
    (folder) => !isProjects(folder) || existsSync(join(folder, 'node')),
  )
  return {
    settings,
    mounts: mountsFor(site, certificatesIn([...settings.inHome.values(), ...settings.onMachine.values()])),
    caches: findCaches(site.env),
    path: [
      ...new Set([
        ...programs.map((folder) => (isProjects(folder) ? dirname(process.execPath) : folder)),
        dirname(process.execPath),
      ]),
    ],
  }
})
