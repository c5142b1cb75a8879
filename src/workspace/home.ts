import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { additionsTo, type Cache, cacheMountPoint } from './caches.js'
import { copyListing, listFolder } from './copy.js'
import { isFolder } from './paths.js'
import { homeOf } from './project.js'
import { UNDER_HOME } from './toolchains.js'
import { viewOf } from './view.js'
import type { Site } from './workspace.js'

export const IDENTITY = { name: 'Developer', email: 'developer@example.com' }

const GIT_CONFIG = `[user]
\tname = ${IDENTITY.name}
\temail = ${IDENTITY.email}
[init]
\tdefaultBranch = main
[gc]
\tauto = 0
[maintenance]
\tauto = false
`

function within(folder: string, path: string): string {
  mkdirSync(dirname(join(folder, path)), { recursive: true })
  return join(folder, path)
}

interface Furnishing {
  base: string
  /** The bases of the workspaces that prepared this one, oldest first. */
  preparedIn: readonly string[]
  /** Those that the sandbox mounts. */
  caches: readonly Cache[]
  /** Whether it mounts what was prepared as well, which saves copying it. */
  overlaid: boolean
}

/** Makes a workspace's home, temp and cache folders. No command has run yet, so they hold no link of an agent's. */
export async function furnish(site: Site, { base, preparedIn, caches, overlaid }: Furnishing): Promise<void> {
  const home = join(base, 'home')
  for (const folder of [home, join(base, 'tmp'), ...caches.map((cache) => additionsTo(cache, base))]) {
    mkdirSync(folder, { recursive: true })
  }
  writeFileSync(join(home, '.gitconfig'), GIT_CONFIG)
  for (const [file, text] of viewOf(site).settings.inHome) writeFileSync(within(home, file), text)
  for (const cache of caches) symlinkSync(cacheMountPoint(cache), within(home, cache.inHome))
  for (const path of UNDER_HOME) {
    const original = join(homeOf(site.env), path)
    if (existsSync(original)) symlinkSync(original, within(home, path))
  }
  await inherit(base, preparedIn, overlaid)
}

/** Copies in what `prepared by` commands left outside the workspace. The last of them has inherited the others'. */
export async function inherit(base: string, preparedIn: readonly string[], overlaid: boolean): Promise<void> {
  const last = preparedIn.at(-1)
  for (const part of overlaid ? ['home'] : ['home', 'caches']) {
    if (last && isFolder(join(last, part))) await copyListing(listFolder(join(last, part)), join(base, part))
  }
}
