import { execFileSync } from 'node:child_process'
import { cpSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const CHECKOUT = fileURLToPath(new URL('..', import.meta.url))
const NEEDED = [
  'package.json',
  'tsconfig.json',
  'tsconfig.build.json',
  'README.md',
  'scripts',
  'src',
  'templates',
]

/** Packs the package from a copy in `folder`, since packing builds and dist/ may be in use. Returns the tarball. */
export function packInto(folder) {
  for (const name of NEEDED) cpSync(join(CHECKOUT, name), join(folder, name), { recursive: true })
  symlinkSync(join(CHECKOUT, 'node_modules'), join(folder, 'node_modules'))
  const printed = execFileSync('npm', ['pack', '--silent'], { cwd: folder, encoding: 'utf8', stdio: 'pipe' })
  return join(folder, printed.trim().split('\n').at(-1))
}

/** The npm package that holds Node's own program for this machine. */
export const NODE_PACKAGE = `node-${process.platform}-${process.arch}`.replace(
  'darwin-arm64',
  'bin-darwin-arm64',
)
