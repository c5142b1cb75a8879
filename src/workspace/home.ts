import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { additionsTo, cacheMountPoint } from './caches.js'
import { copyListing, listFolder } from './copy.js'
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

/**
 * Makes a workspace's home and temp folders, before anything of an agent's can be in them.
 * With `mounted`, the home folder links to the caches that the sandbox shows.
 */
export function furnish(site: Site, base: string, mounted: boolean): void {
  const { settings, caches } = viewOf(site)
  const inHome = (path: string) => {
    mkdirSync(dirname(join(base, 'home', path)), { recursive: true })
    return join(base, 'home', path)
  }
  mkdirSync(join(base, 'tmp'))
  for (const [file, text] of [['.gitconfig', GIT_CONFIG], ...settings.inHome] as const)
    writeFileSync(inHome(file), text)
  for (const path of UNDER_HOME) {
    const original = join(homeOf(site.env), path)
    if (existsSync(original)) symlinkSync(original, inHome(path))
  }
  for (const cache of mounted ? caches : []) {
    mkdirSync(additionsTo(cache, base), { recursive: true })
    symlinkSync(cacheMountPoint(cache), inHome(cache.inHome))
  }
}

/** Copies what a `prepared by` command left outside its workspace. Overlays show its caches with no copy. */
export async function inherit(base: string, preparedIn: string, overlaid: boolean): Promise<void> {
  for (const part of overlaid ? ['home'] : ['home', 'caches']) {
    if (existsSync(join(preparedIn, part)))
      await copyListing(listFolder(join(preparedIn, part)), join(base, part))
  }
}
