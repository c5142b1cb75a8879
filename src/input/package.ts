import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'

const require = createRequire(import.meta.url)
const manifest = require.resolve('cucumber-rehearsal/package.json')

export const { version } = require(manifest) as { version: string }

/** The path of a file that ships in this package. */
export function packagePath(...parts: string[]): string {
  return join(dirname(manifest), ...parts)
}
