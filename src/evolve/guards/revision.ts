import type { Edit, History } from '../git/history.js'

const FILES_AT_ONCE = 16

/** One file's text in two commits. Undefined where it does not exist. */
export interface Revision {
  path: string
  before?: string
  after?: string
  edit: Edit
}

export async function revisionsBetween(history: History, from: string, to: string): Promise<Revision[]> {
  const edits = await history.edits(from, to)
  const revisions: Revision[] = []
  for (let at = 0; at < edits.length; at += FILES_AT_ONCE) {
    const some = edits.slice(at, at + FILES_AT_ONCE).map(async (edit) => ({
      path: edit.path,
      before: edit.before && (await history.text(edit.before)),
      after: edit.after && (await history.text(edit.after)),
      edit,
    }))
    revisions.push(...(await Promise.all(some)))
  }
  return revisions
}
