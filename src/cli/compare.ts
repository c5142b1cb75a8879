import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import type { Selection } from '../cucumber/project.js'
import { parseArm } from '../experiment/arm.js'
import { compare } from '../experiment/compare.js'
import { formatComparison } from '../experiment/console.js'
import { Lab } from '../experiment/lab.js'
import { comparisonPage } from '../experiment/page.js'
import { migrationRecord } from '../experiment/record.js'
import { Problem } from '../input/problem.js'

interface Flags extends Selection {
  base?: string
  candidate?: string
  margin: number
  output: string
  json?: boolean
}

const EXIT_CODES = { 'no change seen': 0, improved: 0, regressed: 1, undecided: 2 }

export default async function command(paths: string[], flags: Flags): Promise<number> {
  if (flags.base === undefined && flags.candidate === undefined) {
    throw new Problem(
      'there is nothing to compare.',
      'Give an arm, such as --base ref=main or --candidate when=haiku.',
    )
  }
  const arms = { base: parseArm(flags.base, '--base'), candidate: parseArm(flags.candidate, '--candidate') }
  const comparison = await Lab.open({ ...flags, paths }, (lab) => compare(lab, arms, flags.margin / 100))
  const [record, page] = [`${flags.output}.md`, `${flags.output}.html`]
  console.log(
    flags.json ? JSON.stringify({ ...comparison, record, page }, null, 2) : formatComparison(comparison),
  )
  mkdirSync(dirname(record), { recursive: true })
  writeFileSync(record, migrationRecord(comparison))
  writeFileSync(page, comparisonPage(comparison, process.cwd()))
  if (!flags.json) console.log(`Record: ${record}\nPage: ${page}`)
  return EXIT_CODES[comparison.verdict]
}
