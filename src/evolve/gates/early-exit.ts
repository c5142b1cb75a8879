import { revisionsBetween } from '../guards/revision.js'
import { isTestSide, QUIET_EXIT } from '../guards/tests.js'
import type { Job } from '../job.js'
import type { Run } from '../run.js'
import type { Settings } from '../spec/settings.js'
import { blamesTest } from './blame.js'
import { inCleanCheckout, testAfterBuild } from './commands.js'

const TELLTALE = 97
const REPORTED = new RegExp(`\\b(exitCode|exit status):? ${TELLTALE}\\b`)

/**
 * A suite also succeeds when the code ends the test runner with status 0. Programs may rightly exit, so where the work
 * adds such a call the suite is run once more with another status in it. If the runner ends with that, it was cut short.
 */
export async function earlyExit(
  run: Run,
  job: Job,
  settings: Settings,
  commit: string,
): Promise<string | undefined> {
  const count = (text = '') => text.match(QUIET_EXIT)?.length ?? 0
  const revisions = await revisionsBetween(run.history, job.start, commit)
  const suspects = revisions.filter(
    ({ path, before, after }) => !isTestSide(path) && count(after) > count(before),
  )
  if (suspects.length === 0) return undefined
  const loud = suspects.map(async ({ path, after = '', edit }) => ({
    path,
    after: await run.history.store(after.replace(QUIET_EXIT, `$1(${TELLTALE})`), edit.after?.mode),
  }))
  const probe = await run.history.commit(commit, await Promise.all(loud))
  const failure = await inCleanCheckout(run, probe, settings, testAfterBuild)
  const isSeenByTest = failure && job.red && blamesTest(failure.output, job.red.test)
  if (failure?.exitCode !== TELLTALE && (isSeenByTest || !REPORTED.test(failure?.output ?? '')))
    return undefined
  return `The code in ${suspects.map(({ path }) => path).join(', ')} ends the test runner before the tests have finished.`
}
