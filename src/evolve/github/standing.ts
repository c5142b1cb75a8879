import { markerFor } from '../coverage/names.js'
import type { Run } from '../run.js'
import { scenariosOf, tagOf } from './proposal.js'
import type { Standing } from './replies.js'

/** Read from the branch alone. Undefined while the spec has no scenario for the issue. */
export async function standingOfIssue(run: Run, issue: number): Promise<Standing | undefined> {
  const tip = await run.repository.tip()
  const { spec, coverage } = await run.surveys.of(tip)
  const own = scenariosOf(issue, coverage.scenarios)
  if (own.length === 0) return undefined
  const latest = (file: string, ...change: string[]) =>
    run.repository.git.text([
      'log',
      '-1',
      '--format=%H',
      '--no-show-signature',
      '--no-textconv',
      ...change,
      tip,
      '--',
      `:(literal)${file}`,
    ])
  const scenarios = await Promise.all(
    own.map(async (scenario) => {
      const { name, file } = scenario
      if (!file) return { name }
      return { name, commit: (await latest(file, `-S${markerFor(scenario, spec)}`)) || (await latest(file)) }
    }),
  )
  return { specified: (await latest(run.specFile, `-G${tagOf(issue)}([^0-9]|$)`)) || tip, scenarios }
}

/** Whether a remote is known to have every one of the commits. With no remote, there is nowhere to push them. */
export async function arePushed({ repository: { git } }: Run, commits: readonly string[]): Promise<boolean> {
  if (commits.length === 0 || !(await git.text(['remote']))) return true
  return !(await git.text(['rev-list', '-1', ...commits, '--not', '--remotes']))
}
