import { posix } from 'node:path'
import { readText } from '../input/text.js'
import type { Role } from '../options/options.js'
import { attempt } from '../workspace/paths.js'
import { digestOf } from './inputs.js'

/** What naming needs of a compiled scenario. */
export interface Named {
  name: string
  uri: string
  line: number
  outline?: { name: string }
  steps: readonly { role: Role; line: number }[]
}

export interface ScenarioName {
  title: string
  example?: string[]
  /** The path of its files from the recordings' folder, up to the trial's number. */
  stem: string
}

export const TRIAL_FILE = /^(.*-[0-9a-f]{10})\.(\d+)\.json$/

function slugOf(text: string): string {
  const words =
    text
      .normalize('NFKD')
      .toLowerCase()
      .replace(/\p{M}/gu, '')
      .match(/[a-z0-9]+/g) ?? []
  return words.join('-').slice(0, 48)
}

/** A name that any file system takes, and that differs for texts that differ only in letter case. */
export function safeName(text: string, identity: unknown = text): string {
  return `${slugOf(text) || 'x'}-${digestOf(identity).slice(0, 10)}`
}

/** The cells of a table's line, as they are written. */
export function cellsOf(line: string): string[] | undefined {
  if (!line.trimStart().startsWith('|')) return undefined
  return [...line.trim().matchAll(/\|((?:\\.|[^\\|])*)(?=\|)/g)].map(([, cell = '']) => cell.trim())
}

/** A feature file's lines, and those that declare each title. */
export class FeatureText {
  readonly lines: string[]
  private readonly titles = new Map<string, number[]>()
  private readonly rows = new Map<number, { example: string[]; twin: number }>()

  constructor(projectRoot: string, uri: string) {
    this.lines = attempt(() => readText(projectRoot, uri))?.split('\n') ?? []
    this.lines.forEach((text, index) => {
      const colon = text.indexOf(':')
      const title = text.slice(colon + 1).trim()
      if (colon >= 0 && !this.titles.get(title)?.push(index + 1)) this.titles.set(title, [index + 1])
    })
  }

  linesTitled(title: string): readonly number[] {
    return this.titles.get(title) ?? []
  }

  /** Rows are told apart by the cells that an agent's step uses, so that editing a scorecard's cell renames none. */
  rowAt({ line, steps }: Named, titleLine: number): { example: string[]; twin: number } {
    if (!this.rows.has(line))
      this.readRows(
        steps.filter((step) => step.line > titleLine),
        line,
      )
    return this.rows.get(line) ?? { example: [], twin: line }
  }

  private readRows(steps: Named['steps'], wanted: number): void {
    const used = steps
      .flatMap(({ role, line }, at) =>
        role === 'Then' ? [] : this.lines.slice(line - 1, (steps[at + 1]?.line ?? line + 1) - 1),
      )
      .join('\n')
    const seen = new Map<string, number>()
    let header: string[] | undefined
    for (let index = steps.at(-1)?.line ?? wanted; index < this.lines.length; index++) {
      const text = this.lines[index] ?? ''
      const cells = cellsOf(text)
      if (!cells && /^\s*[^\s#]/.test(text)) {
        if (index >= wanted) return
        header = undefined
      } else if (cells && !header) header = cells
      else if (cells) {
        const example = cells.filter((_, at) => used.includes(`<${header?.[at]}>`))
        const twin = seen.get(example.join('|')) ?? 0
        seen.set(example.join('|'), twin + 1)
        this.rows.set(index + 1, { example, twin })
      }
    }
  }
}

/**
 * Names scenarios by their titles, and those that share one by their order. It goes by the whole feature file,
 * so that a name does not depend on what a run or a shard selects.
 */
export class ScenarioNames {
  private readonly features = new Map<string, FeatureText>()

  constructor(private readonly projectRoot: string) {}

  textOf(uri: string): FeatureText {
    const text = this.features.get(uri) ?? new FeatureText(this.projectRoot, uri)
    this.features.set(uri, text)
    return text
  }

  of(source: Named): ScenarioName {
    const text = this.textOf(source.uri)
    const title = source.outline?.name ?? source.name
    const declared = text.linesTitled(title)
    const titleLine = declared.findLast((line) => line <= source.line)
    const keywordAt = (line = 0) => text.lines[line - 1]?.split(':', 1)[0]?.trim()
    const twins = declared.filter(
      (line) => line < (titleLine ?? 0) && keywordAt(line) === keywordAt(titleLine),
    )
    const place = titleLine === undefined ? source.line : [keywordAt(titleLine), twins.length]
    const row = source.outline && text.rowAt(source, titleLine ?? 0)
    const name = safeName([title, ...(row?.example ?? [])].join(' '), [title, place, row])
    return { title, example: row?.example, stem: posix.join(folderOf(source.uri), name) }
  }
}

/** A feature outside the project must not lead its recordings out of their folder. */
function folderOf(uri: string): string {
  return uri.replace(/\.feature$/, '').replace(/(?<=^|\/)\.\.(?=\/)/g, '_up')
}
