// A file that cannot load fails the suite whatever its test says, and passes once it loads even if the test never runs.
import { posix } from 'node:path'
import type { Source, Unit } from '../coverage/source.js'
import { readTests } from '../coverage/tests.js'
import type { Job } from '../job.js'
import type { Run } from '../run.js'
import type { Settings } from '../spec/settings.js'
import { standingOf } from '../survey.js'
import { inCleanCheckout, testAfterBuild } from './commands.js'

/** A statement that fails the test around it. In Rust a test may expect a panic. */
const FAILURES: Record<string, string> = {
  '.py': 'raise AssertionError',
  '.go': 'panic("probe");',
  '.rs': 'std::process::abort();',
  '.java': 'if (true) throw new Error();',
  '.kt': 'if (true) throw Error();',
}
const IN_JAVASCRIPT = 'if (1) throw new Error();'

const ASSERTING =
  /^(assert(_eq|_ne|Equals?|True|False|That|IsNone)?|Assert(ions)?|expect|ok|(strict|deep|deepStrict)?[eE]qual|toBe(Truthy)?|toEqual|to|be|not|is|self|t|pass|return|[tT]rue|[fF]alse|None|null)$/

/** The marked test's statements, as offsets into its source. Undefined where they are not a block of their own. */
async function bodyAt({ history, surveys }: Run, { scenario }: Job, commit: string) {
  const { file, test } = (scenario && standingOf(await surveys.of(commit), scenario)) ?? {}
  if (!file || !test) return undefined
  const { source, tests = [] } = readTests(file, await history.read(commit, file)) ?? {}
  const unit = tests.find(({ name, at }) => name === test.name && source?.lineAt(at) === test.line)
  const start = source && unit && (file.endsWith('.py') ? afterColon : afterBrace)(source, unit)
  return source && unit && start ? { file, name: unit.name, source, start, end: unit.end } : undefined
}

function afterColon(source: Source, { at }: Unit): number {
  return source.next(source.code.indexOf(':', source.after(source.code.indexOf('(', at))) + 1)
}

/** The block with which the test ends, unless that belongs to a call within it. */
function afterBrace(source: Source, { at, end }: Unit): number | undefined {
  const { code } = source
  const close = code.lastIndexOf('}', end - 1) + 1
  if (!/^\s*(,[^()]*)?\)?$/.test(code.slice(close, end))) return undefined
  for (let open = code.indexOf('{', at); open >= 0 && open < close; open = code.indexOf('{', open + 1))
    if (source.after(open) === close) return open + 1
  return undefined
}

/** Why the test can show nothing, if it names nothing but assertions and constants. */
export async function emptyTest(run: Run, job: Job, commit: string): Promise<string | undefined> {
  const body = await bodyAt(run, job, commit)
  if (!body) return undefined
  const { source, start, end, name } = body
  const names = source.code.slice(start, end).match(/[\p{L}_$][\p{L}\p{N}_$]*/gu) ?? []
  if (source.text.slice(start, end).includes('${') || !names.every((word) => ASSERTING.test(word)))
    return undefined
  return `The test "${name}" uses none of the code, so it would pass with any. Make it assert what the scenario says.`
}

/** Why a passing suite says nothing of the test, if it also passes with a failure put first in that test. */
export async function unrunTest(
  run: Run,
  job: Job,
  settings: Settings,
  commit: string,
): Promise<string | undefined> {
  const body = job.red && !job.red.wasMet ? await bodyAt(run, job, commit) : undefined
  if (!body) return undefined
  const { file, name, source, start } = body
  const { text } = source
  const lead = text.slice(text.lastIndexOf('\n', start) + 1, start)
  const parting = file.endsWith('.py') ? (lead.trim() ? '; ' : `\n${lead}`) : ''
  const failure = FAILURES[posix.extname(file)] ?? IN_JAVASCRIPT
  const probe = await run.history.commitTexts(
    commit,
    { [file]: text.slice(0, start) + failure + parting + text.slice(start) },
    'Probe',
  )
  if (await inCleanCheckout(run, probe, settings, testAfterBuild)) return undefined
  return `The suite passes even when "${name}" is made to fail, so test_cmd does not run it. The test is frozen, so give this attempt up. The next must write it as this project's runner collects tests.`
}
