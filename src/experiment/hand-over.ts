import { rmSync } from 'node:fs'
import { printable } from '../input/escape.js'
import { writeWhole } from '../input/write.js'
import { applyChanges, type FileChange, patchOf } from './patch.js'

interface Delivery {
  /** What `--json` prints, and what is printed without it. */
  data: object
  text: string
  document: { name: 'Record' | 'Page'; ending: string; content: string }
  changes: readonly FileChange[]
}

/** Writes a command's document and patch, applies the patch if asked, and prints the outcome even if that is refused. */
export function handOver(
  { data, text, document, changes }: Delivery,
  { output, apply, json }: { output: string; apply?: boolean; json?: boolean },
): void {
  const path = `${output}${document.ending}`
  const patch = changes.length > 0 ? `${output}.patch` : undefined
  writeWhole([{ path, text: document.content }])
  // A patch that an earlier run left must not pass for this one's.
  if (patch) writeWhole([{ path: patch, text: patchOf(changes) }])
  else rmSync(`${output}.patch`, { force: true })
  let applied = false
  try {
    if (apply && patch) applyChanges(process.cwd(), changes)
    applied = Boolean(apply && patch)
  } finally {
    const state = applied ? `applied to ${changes.map(({ file }) => file).join(', ')}` : 'for git apply'
    const closing = `${document.name}: ${path}${patch ? `\nPatch: ${patch} (${state})` : ''}`
    const paths = { [document.name.toLowerCase()]: path, patch, applied }
    console.log(json ? JSON.stringify({ ...data, ...paths }, null, 2) : `${text}\n${printable(closing)}`)
  }
}
