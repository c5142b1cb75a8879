import { appendFileSync, existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import ignore from 'ignore'
import { messageOf, Problem } from '../../input/problem.js'

/** Adds the folder at the end of .gitignore, unless that covers it already. No other byte changes. */
export function ignoreFolder(root: string, folder: string): 'written' | 'extended' | 'unchanged' {
  const file = join(root, '.gitignore')
  try {
    const before = existsSync(file) ? readFileSync(file, 'utf8') : undefined
    if (
      ignore()
        .add(before ?? '')
        .ignores(`${folder}/runs/log`)
    )
      return 'unchanged'
    const end = before?.includes('\r\n') ? '\r\n' : '\n'
    // With no slash in front, it would hide src/reports/ too.
    appendFileSync(file, `${!before || before.endsWith('\n') ? '' : end}/${folder}/${end}`)
    return before === undefined ? 'written' : 'extended'
  } catch (error) {
    throw new Problem(
      `".gitignore" cannot be written: ${messageOf(error)}.`,
      `Add /${folder}/ to it yourself.`,
    )
  }
}
