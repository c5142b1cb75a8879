import { constants } from 'node:fs'
import { open, stat } from 'node:fs/promises'
import { posix } from 'node:path'
import { Problem } from '../../input/problem.js'
import { plural } from '../../input/text.js'
import { findFixture } from '../../workspace/fixture.js'
import { isWithin } from '../../workspace/paths.js'
import type { Check, Finding } from '../scorecard.js'
import { filledIn, nonEmpty } from './arguments.js'
import { excerpt, inWorkspace, met, unmet, unscored } from './finding.js'

const MOST_MEGABYTES = 64
const DIFF_LENGTH = 8000

/** `real` is the file's place on this machine, if it exists. */
function fileCheck(path: string, decide: (real: string | undefined) => Finding | Promise<Finding>): Check {
  const relative = posix.normalize(nonEmpty(filledIn(path), 'file'))
  if (/^(\/|~\/|\$HOME\/|\.\.(\/|$))/.test(relative)) {
    throw new Problem(
      `"${path}" is outside the workspace.`,
      "Give the file's path from the workspace's root.",
    )
  }
  if (/[*\\]|, |\{.*,.*\}/.test(relative)) {
    throw new Problem(
      `"${path}" has a wildcard, a list or a backslash, and this check is about one file.`,
      'Name one file in each check, with "/" between its folders.',
    )
  }
  return inWorkspace(async (workspace) => {
    const real = workspace.locate(posix.join(workspace.root, relative), 'read')
    if (!real || !isWithin(real, workspace.path)) {
      return unmet(`"${path}" is a link that leads out of the workspace, or nowhere.`, { quote: path })
    }
    const isThere = await stat(real).then(
      () => true,
      (error: NodeJS.ErrnoException) => {
        if (error.code === 'ENOENT' || error.code === 'ENOTDIR') return false
        throw error
      },
    )
    return decide(isThere ? real : undefined)
  })
}

function existence(path: string, isWanted: boolean): Check {
  return fileCheck(path, (real) => {
    const reason = `"${path}" ${real ? 'exists' : 'does not exist'}.`
    return (real !== undefined) === isWanted ? met(reason) : unmet(reason, { quote: path })
  })
}

export const exists = (path: string) => existence(path, true)
export const doesNotExist = (path: string) => existence(path, false)
export const contains = (path: string, text: string) => content(path, text, true)
export const doesNotContain = (path: string, text: string) => content(path, text, false)

function content(path: string, text: string, isWanted: boolean): Check {
  nonEmpty(text, 'text')
  return fileCheck(path, async (real) => {
    if (!real) return unmet(`"${path}" does not exist.`, { quote: path })
    // Opening a named pipe would otherwise wait for a writer.
    const file = await open(real, constants.O_RDONLY | constants.O_NONBLOCK)
    try {
      const stats = await file.stat()
      if (!stats.isFile()) return unmet(`"${path}" is not a regular file.`, { quote: path })
      if (stats.size > MOST_MEGABYTES * 2 ** 20)
        return unscored(`"${path}" is over the limit of ${MOST_MEGABYTES} MB.`)
      const held = (await file.readFile('utf8')).replaceAll('\r\n', '\n').normalize()
      const at = held.indexOf(text.normalize())
      const reason = `"${path}" ${at < 0 ? 'does not contain' : 'contains'} "${text}".`
      const evidence = { file: path, quote: excerpt(held, Math.max(at, 0)) }
      if (at >= 0 !== isWanted) return unmet(reason, evidence)
      return at < 0 ? met(reason) : met(reason, evidence)
    } finally {
      await file.close()
    }
  })
}

export function matchesReference(name: string): Check {
  nonEmpty(name, 'reference')
  const check = inWorkspace(async (workspace, { projectRoot }) => {
    const { differencesFrom } = await import('../../workspace/reference.js')
    const { changes, diff } = await differencesFrom(workspace, findFixture(projectRoot, name))
    if (changes.length === 0) return met(`The workspace matches the reference "${name}".`)
    const state = { added: 'extra', deleted: 'missing', modified: 'different' }
    const named = changes.slice(0, 5).map(({ path, kind }) => `"${path}" is ${state[kind]}`)
    const reason = `The workspace differs from the reference "${name}" in ${plural(changes.length, 'file')}: ${named.join(', ')}.`
    return unmet(reason, { quote: diff.slice(0, DIFF_LENGTH) })
  })
  return { ...check, validate: (projectRoot) => void findFixture(projectRoot, name) }
}
