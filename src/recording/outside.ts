import { statSync } from 'node:fs'
import { resolve } from 'node:path'
import { attempt } from '../workspace/paths.js'
import { homeOf } from '../workspace/project.js'
import type { Site } from '../workspace/workspace.js'
import { Unrecordable } from './capture.js'
import { takeStock } from './inventory.js'
import { TICK_MS } from './origins.js'

/** Whether a command can have effects that no recording holds. */
export function isOpen({ sandbox }: Site): boolean {
  return sandbox === 'off' || sandbox.network
}

/** Throws Unrecordable if anything under `sandbox.writable` has changed, since a replay writes nothing there. */
export async function assertUnwritten({ sandbox, projectRoot, env }: Site, since: number): Promise<void> {
  for (const entry of sandbox === 'off' ? [] : sandbox.writable) {
    const place = resolve(
      projectRoot,
      entry.replace(/^~(?=\/|$)/, () => homeOf(env)),
    )
    const items = [attempt(() => statSync(place)), ...(await takeStock(place)).values()]
    if (items.some((item) => item && item.ctimeMs >= since - TICK_MS))
      throw new Unrecordable(`"${entry}" of the option sandbox.writable was written to`)
  }
}
