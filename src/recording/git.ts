import { createHash } from 'node:crypto'

const HEADER_BYTES = 12
const ID_BYTES = 20
const NAME_AT = 62
const HAS_MORE_FLAGS = 0x4000

/** The path within its repository of a file in a `.git` folder, or in a bare repository such as `origin.git`. */
export function pathInRepository(path: string): string | undefined {
  return /\.git\/(?:(?:modules|worktrees)\/[^/]+\/)?(.+)$/.exec(path)?.[1]
}

/**
 * An index without its files' times, inodes and sizes, which differ in every copy of a workspace, and without its
 * optional caches. Git fills them in again. An index of any but the usual layout comes back as it is.
 */
export function withoutStatData(index: Buffer): Buffer {
  const end = index.length - ID_BYTES
  const sumOf = (bytes: Buffer) => createHash('sha1').update(bytes).digest()
  const isUsual = end >= HEADER_BYTES && /^444952430000000[23]/.test(index.toString('hex', 0, 8))
  if (!isUsual || !sumOf(index.subarray(0, end)).equals(index.subarray(end))) return index
  const copy = Buffer.from(index)
  let at = HEADER_BYTES
  for (let left = index.readUInt32BE(8); left > 0; left--) {
    if (at + NAME_AT > end) return index
    // Between these two ranges is the mode.
    copy.fill(0, at, at + 24).fill(0, at + 28, at + 40)
    const name = at + NAME_AT + (index.readUInt16BE(at + 60) & HAS_MORE_FLAGS ? 2 : 0)
    at += (index.indexOf(0, name) - at + 8) & ~7
    if (at < name) return index
  }
  // An extension whose name is in lower case is one that git cannot do without.
  for (let next = at; next + 8 <= end; next += 8 + index.readUInt32BE(next + 4))
    if (/[a-z]/.test(index.toString('latin1', next, next + 1))) return index
  return Buffer.concat([copy.subarray(0, at), sumOf(copy.subarray(0, at))])
}

/** Objects are named by the refs and the index, and the rest of these differ between versions of git. */
export function isBeyondKey(inRepository: string): boolean {
  return /^(objects\/|hooks\/.*\.sample$|description$|info\/refs$|gc\.log$)/.test(inRepository)
}

/** What a repository's file says, less its times and what git notes of the machine. */
export function gist(inRepository: string, content: Buffer): Buffer | string {
  if (inRepository === 'index') return withoutStatData(content)
  if (inRepository.startsWith('logs/')) return content.toString().replace(/> \d+ [+-]\d{4}/g, '>')
  if (inRepository === 'packed-refs') return content.toString().replace(/^#.*\n/, '')
  if (inRepository !== 'config') return content
  return content.toString().replace(/^\t(ignorecase|precomposeunicode) = .*\n/gm, '')
}
