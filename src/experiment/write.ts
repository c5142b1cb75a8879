import { mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'

/** Leaves no file half written, and replaces none until all are ready. Each keeps its mode. */
export function writeWhole(files: readonly { path: string; text: string }[]): void {
  const draftOf = (path: string) => `${path}.${process.pid}.tmp`
  try {
    for (const { path, text } of files) {
      mkdirSync(dirname(path), { recursive: true })
      writeFileSync(draftOf(path), text, { mode: statSync(path, { throwIfNoEntry: false })?.mode })
    }
    for (const { path } of files) renameSync(draftOf(path), path)
  } finally {
    for (const { path } of files) rmSync(draftOf(path), { force: true })
  }
}
