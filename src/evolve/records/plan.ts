import { posix } from 'node:path'

const HEADING = /^\s*(#{1,6}\s|\*\*|\d+\.\s+[A-Z])/
const BULLET = /^\s*(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?(?:\*\*)?(?:`([^`]+)`|([^\s*]+))/

/** The paths that a plan lists under "Files to delete". A path that merely occurs in a bullet is not listed. */
export function deletionsIn(plan: string): string[] {
  const lines = plan.split(/\r?\n/)
  const first = lines.findIndex((line) => HEADING.test(line) && /^[\s#*\d.]*files to delete/i.test(line))
  if (first === -1) return []
  const rest = lines.slice(first + 1)
  const end = rest.findIndex((line) => /^\s*#{1,6}\s/.test(line))
  return rest.slice(0, end === -1 ? undefined : end).flatMap((line) => {
    const [, quoted, bare] = BULLET.exec(line) ?? []
    const path = quoted ?? bare?.replace(/[:,;]$/, '')
    return path ? posix.normalize(path).replace(/\/$/, '') : []
  })
}
