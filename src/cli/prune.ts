import type { Selection } from '../cucumber/project.js'
import { handOver } from '../experiment/hand-over.js'
import { pruningPage } from '../experiment/prune/page.js'
import { prune } from '../experiment/prune/prune.js'
import { formatPruning } from '../experiment/prune/wording.js'
import { withTroupe } from '../experiment/troupe.js'

interface Flags extends Selection {
  patch?: boolean
  apply?: boolean
  output: string
  json?: boolean
}

export default async function command(paths: string[], flags: Flags): Promise<number> {
  const wantsPatch = Boolean(flags.patch ?? flags.apply)
  const { pruning, outlines, changes } = await withTroupe(flags, (troupe) => prune(troupe, paths, wantsPatch))
  const document = { name: 'Page', ending: '.html', content: pruningPage(pruning, outlines) } as const
  handOver({ data: pruning, text: formatPruning(pruning), document, changes }, flags)
  const { parts, scenarios, verification } = pruning
  const isSettled =
    scenarios.every(({ isSteady }) => isSteady) && parts.every(({ status }) => status !== 'undecided')
  return isSettled && (verification?.outcome ?? 'cleared') === 'cleared' ? 0 : 1
}
