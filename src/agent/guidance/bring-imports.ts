import { basename, dirname, posix, relative, resolve } from 'node:path'
import { readText } from '../../input/text.js'
import { statOf, within } from '../files.js'
import type { FoundGuidance } from './find.js'
import { importedPath, importsIn, MAX_IMPORT_HOPS } from './imports.js'
import { isLeftOut } from './sources.js'

/** Where an import goes when its path, followed from the installed file, would leave the workspace. */
const IMPORTS_FOLDER = '.claude/imports'

/** Adds the files that instruction files import, each where its import points once installed. */
export function bringImports(projectRoot: string, found: readonly FoundGuidance[]): FoundGuidance[] {
  const all = found.map((piece) => ({ ...piece }))
  const queue = all.filter(({ kind }) => kind === 'instructions').map((piece) => ({ piece, hops: 0 }))
  const queued = new Set(queue.map(({ piece }) => piece))
  for (const { piece, hops } of queue) {
    const importer = resolve(projectRoot, piece.source)
    let text = (piece.text ??= readText(projectRoot, piece.source))
    for (const { target, index } of hops < MAX_IMPORT_HOPS ? importsIn(text).reverse() : []) {
      const file = importedPath(importer, target)
      if (file === undefined || !mayComeAlong(file, [projectRoot, dirname(importer)])) continue
      const source = relative(projectRoot, file)
      const natural = posix.join(posix.dirname(piece.path), relative(dirname(importer), file))
      const imported = all.find((other) => other.source === source) ?? addImport(all, source, natural)
      if (!queued.has(imported)) queue.push({ piece: imported, hops: hops + 1 })
      queued.add(imported)
      if (imported.path === natural && !target.startsWith('/')) continue
      const moved = posix
        .relative(`/${posix.dirname(piece.path)}`, `/${imported.path}`)
        .replaceAll(' ', '\\ ')
      text = text.slice(0, index) + moved + text.slice(index + target.length)
    }
    piece.text = text
  }
  return all
}

function mayComeAlong(file: string, folders: readonly string[]): boolean {
  const isNear = folders.some((folder) => within(folder, file) !== undefined)
  return isNear && !isLeftOut(basename(file)) && statOf(file)?.isFile() === true
}

function addImport(all: FoundGuidance[], source: string, natural: string): FoundGuidance {
  const fits = !natural.startsWith('../') && !all.some(({ path }) => path === natural)
  const path = fits ? natural : posix.join(IMPORTS_FOLDER, posix.resolve('/', source))
  const piece: FoundGuidance = { kind: 'other', name: path, path, source, imported: true }
  all.push(piece)
  return piece
}
