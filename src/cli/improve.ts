import type { Selection } from '../cucumber/project.js'
import { handOver } from '../experiment/hand-over.js'
import { formatImprovement, improvementRecord } from '../experiment/improve/account.js'
import { improve } from '../experiment/improve/improve.js'
import { withTroupe } from '../experiment/troupe.js'

interface Flags extends Selection {
  model?: string
  rounds: number
  apply?: boolean
  output: string
  json?: boolean
}

const EXIT_CODES = { 'reliable already': 0, improved: 0, 'partly improved': 1, 'not improved': 1, error: 2 }

export default async function command(paths: string[], flags: Flags): Promise<number> {
  const { improvement, changes } = await withTroupe({ ...flags, paths }, (troupe) => improve(troupe, flags))
  const document = { name: 'Record', ending: '.md', content: improvementRecord(improvement) } as const
  const apply = flags.apply && !improvement.error
  handOver(
    { data: improvement, text: formatImprovement(improvement), document, changes },
    { ...flags, apply },
  )
  return EXIT_CODES[improvement.verdict]
}
