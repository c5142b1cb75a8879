import { posix } from 'node:path'
import { type Draft, outcomeOf } from '../init/drafts.js'

/** One feature, and the files that it needs. They are written together or not at all. */
export interface Conversion {
  source: string
  feature: Draft
  attachments: Draft[]
  scenarios: number
  notes: string[]
}

/** The first of `name(1)`, `name(2)` and so on that is free. */
export function firstFree(name: (suffix: string) => string, isFree: (name: string) => boolean): string {
  for (let number = 1; ; number++) {
    const candidate = name(number === 1 ? '' : `-${number}`)
    if (isFree(candidate)) return candidate
  }
}

/** Gives out the paths of one import, so that no two sources land on one file. */
export class Destination {
  private readonly claimed = new Map<string, string | undefined>()

  constructor(
    readonly root: string,
    private readonly output: string,
    /** For every feature. */
    readonly tags: string[],
  ) {}

  /** A feature's path, less its ending. What is on disk does not count, so a second import finds the first. */
  stem(folder: string, name: string): string {
    const stem = firstFree(
      (suffix) => posix.join(this.output, folder, name + suffix),
      (path) => !this.claimed.has(path),
    )
    this.claimed.set(stem, undefined)
    return stem
  }

  /** A Markdown file for a step to link to. It shares a path only with the same text. */
  attachment(stem: string, content: string): Draft {
    const path = firstFree(
      (suffix) => `${stem}${suffix}.md`,
      (path) =>
        (this.claimed.get(path) ?? content) === content &&
        outcomeOf(this.root, { path, content }).status !== 'kept',
    )
    this.claimed.set(path, content)
    return { path, content }
  }
}

/** A link to `path` from the feature at `stem`. */
export function linkTo(path: string, stem: string): string {
  return posix.relative(posix.dirname(stem), path)
}
