import { posix } from 'node:path'
import { Problem } from '../input/problem.js'
import { readText } from '../input/text.js'
import type { StepSource } from './source.js'

const LINK = /\[[^[\]]*\]\(\s*(?:<([^<>]+)>|((?:[^()"]|\([^()]*\))+?))(?:\s+"[^"]*")?\s*\)/g
const CODE_SPAN = /`[^`]*`/g
const NOT_A_FILE = /^([a-z][a-z+.-]+:|#)/i

export interface Attached {
  text: string
  /** Set when the text is a linked file's, relative to the project root. */
  file?: string
}

/** The doc string, else the file that the step's link names. A link is followed even when it is not used. */
export function attachedText(step: StepSource, uri: string, projectRoot: string): Attached | undefined {
  const linked = linkedFile(step.text, uri, projectRoot)
  const attached = step.docString === undefined ? linked : { text: step.docString }
  if (attached?.text.trim() === '') {
    throw new Problem(
      `${attached.file ? `"${attached.file}"` : 'the doc string'} is empty.`,
      'Write what it should say.',
    )
  }
  return attached
}

/** What an agent is told: the attached text or else the step's own, and then its table. */
export function promptOf(step: StepSource, uri: string, projectRoot: string): string {
  const text = attachedText(step, uri, projectRoot)?.text ?? step.text
  const rows = step.table?.map(
    ({ cells }) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`,
  )
  return rows ? `${text.trimEnd()}\n\n${rows.join('\n')}` : text
}

/** The files that the text links to, relative to the project root. */
export function linkedPaths(text: string, uri: string): string[] {
  return [...text.replace(CODE_SPAN, '').matchAll(LINK)]
    .map(([, bracketed, bare]) => bracketed ?? bare ?? '')
    .filter((target) => !NOT_A_FILE.test(target))
    .map((target) => posix.join(posix.dirname(uri), target.replaceAll('%20', ' ').replaceAll('\\', '/')))
}

function linkedFile(text: string, uri: string, projectRoot: string): Attached | undefined {
  const [file, another] = linkedPaths(text, uri)
  if (file === undefined) return undefined
  if (another)
    throw new Problem(`the step links to both "${file}" and "${another}".`, 'Keep one link a step.')
  try {
    return { text: readText(projectRoot, file, 1), file }
  } catch (error) {
    if (!(error instanceof Problem) || error.place) throw error
    throw new Problem(
      `the link is broken: ${error.what}`,
      'Links are relative to the feature file. Correct it, or add the file.',
    )
  }
}
