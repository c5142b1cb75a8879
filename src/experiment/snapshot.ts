import { isUtf8 } from 'node:buffer'
import { existsSync, mkdirSync, readFileSync, realpathSync, statSync, writeFileSync } from 'node:fs'
import { dirname, isAbsolute, posix, relative, resolve } from 'node:path'
import { isWithin, realPath } from '../workspace/paths.js'

interface Saved {
  bytes: Buffer
  mode: number
}

/**
 * Files of the project as they were when a command began. A file has one name, its real path from the
 * project root, and may have more paths through links, as where CLAUDE.md links to AGENTS.md.
 */
export class Snapshot {
  private readonly names = new Map<string, string>()
  private readonly saved = new Map<string, Saved>()
  /** The name of each folder that is reached through a link, by its path. */
  private readonly linkedFolders = new Map<string, string>()
  private readonly root: string

  constructor(projectRoot: string, paths: Iterable<string>) {
    this.root = realpathSync(projectRoot)
    for (const path of new Set(paths)) {
      if (isAbsolute(path)) continue
      const name = this.nameAt(path)
      const place = resolve(this.root, name)
      this.names.set(path, name)
      this.saved.set(name, { bytes: readFileSync(place), mode: statSync(place).mode | 0o200 })
      for (let folder = dirname(path); folder !== '.'; folder = dirname(folder)) {
        if (this.nameAt(folder) !== folder) this.linkedFolders.set(folder, this.nameAt(folder))
      }
    }
  }

  /** The name that a file at this path has, or would have. */
  nameAt(path: string): string {
    const real = realPath(resolve(this.root, path))
    return real
      ? relative(this.root, real) || '.'
      : posix.join(this.nameAt(dirname(path)), posix.basename(path))
  }

  /** Absent for a path that the snapshot does not hold. */
  nameOf(path: string): string | undefined {
    return this.names.get(path)
  }

  /** Every path at which a file of this name would be found. */
  pathsOf(name: string): string[] {
    const linked = [...this.linkedFolders].filter(([, real]) => isWithin(name, real))
    return [name, ...linked.map(([folder, real]) => posix.join(folder, posix.relative(real, name)))]
  }

  /** With its own line ends and byte-order mark. Absent unless it is UTF-8 text. */
  textOf(name: string): string | undefined {
    const bytes = this.saved.get(name)?.bytes
    return bytes && isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined
  }

  /** Writes these paths and every new file under `root`, taking `edited` texts in place of the saved ones. */
  copyTo(root: string, paths: readonly string[], edited: ReadonlyMap<string, string>): void {
    const held = paths.flatMap((path) => [this.names.get(path) ?? []].flat().map((name) => ({ path, name })))
    const added = [...edited.keys()]
      .filter((name) => !this.saved.has(name))
      .flatMap((name) => this.pathsOf(name).map((path) => ({ path, name })))
    mkdirSync(root, { recursive: true })
    for (const { path, name } of [...held, ...added]) {
      // Scenarios share a copy, and another's trial may be reading this file.
      if (existsSync(resolve(root, path))) continue
      const { bytes = '', mode } = this.saved.get(name) ?? {}
      mkdirSync(dirname(resolve(root, path)), { recursive: true })
      writeFileSync(resolve(root, path), edited.get(name) ?? bytes, { mode })
    }
  }
}
