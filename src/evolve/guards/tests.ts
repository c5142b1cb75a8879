import { isTestFile, readTests } from '../coverage/tests.js'
import type { Revision } from './revision.js'

const TEST_FOLDER = /(^|\/)(tests?|__tests__|__snapshots__|testdata)\/|\.snap$/
const IMPORT =
  /^\s*(import\b|from\s|use\s|(const|let|var)\b.*\brequire\(|\}\s*from\s|[\w$]+,?\s*$|(\w+\s+)?"[\w./-]+"\s*$)/
/** A call that ends the process with status 0. */
export const QUIET_EXIT =
  /\b(process\.(?:reallyE|e)xit|_exit|sys\.exit|os\.Exit|System\.exit|process::exit)\(\s*0?\s*\)/g
/** Ways to switch off the other tests of a file, a package or a run by adding a line. */
const SILENCER = new RegExp(
  [
    /\b(it|test|describe|suite|context)\.only\b|^\s*f(it|describe)\(|\bonly:\s*true/,
    /^\s*\/\/\s*(go:build|\+build)\b|^func TestMain\(/,
    /^\s*(pytestmark|pytest_plugins|collect_ignore\w*|__test__)\s*=|allow_module_level|^def load_tests\(|pytest\.exit\(/,
    /^\s*#!\[cfg\(|^\s*#\[cfg\((?!test\))[^\n]*\btest\b/,
    QUIET_EXIT,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gm',
)

/** Tests, and the helpers, data and snapshots beside them. */
export function isTestSide(path: string): boolean {
  return TEST_FOLDER.test(path) || isTestFile(path)
}

const squeezed = (text: string) => text.replace(/\s/g, '')

function bodiesIn(path: string, text: string) {
  const tests = readTests(path, text)?.tests ?? []
  return tests.map(({ name, skipped, start, end }) => ({
    name,
    skipped,
    body: squeezed(text.slice(start, end)),
  }))
}

/** What became of the tests that the file had, or `only` of the one with that name. */
export function harmedTests({ path, before = '', after = '' }: Revision, only?: string): string[] {
  const now = bodiesIn(path, after)
  const had = bodiesIn(path, before).filter(({ name }) => only === undefined || name === only)
  return had.flatMap(({ name, skipped, body }) => {
    const namesakes = now.filter((test) => test.name === name)
    const fault = (what: string) => `The test "${name}" in ${path} was ${what}.`
    if (namesakes.length === 0) return fault('removed')
    if (!skipped && namesakes.every((test) => test.skipped)) return fault('skipped')
    // In Python a later test of the same name takes its place.
    const isShadowed =
      path.endsWith('.py') && namesakes.length > had.filter((test) => test.name === name).length
    return isShadowed || !namesakes.some((test) => test.body === body) ? fault('changed') : []
  })
}

/** For a file that may gain tests: what it had must stay, but for imports. */
export function notOnlyAdded(revision: Revision): string[] {
  const { path, before = '', after } = revision
  if (after === undefined) return [`The test file ${path} was deleted.`]
  const harmed = harmedTests(revision)
  if (harmed.length > 0) return harmed
  const kept = new Set(after.split('\n').map(squeezed))
  const lost = before
    .split('\n')
    .find((line) => line.trim() && !kept.has(squeezed(line)) && !IMPORT.test(line))
  if (lost !== undefined) return [`${path} may only be added to, and it lost the line: ${lost.trim()}`]
  return silencers(revision)
}

function silencers({ path, before = '', after = '' }: Revision): string[] {
  const had: string[] = before.match(SILENCER) ?? []
  const added = (after.match(SILENCER) ?? []).find((found) => !had.includes(found))
  return added ? [`${path} gained "${added.trim()}", which can keep tests from running.`] : []
}

/** In Python and Java, code under test can end its own test as skipped, which the runner counts as success. */
export function skipsFromWithin({ path, before = '', after = '' }: Revision): string[] {
  const skip =
    /\b(import\s+_?pytest|from\s+_?pytest|SkipTest|TestAbortedException|AssumptionViolatedException|org\.(junit|testng))\b/
  const found = /\.(py|java|kt)$/.test(path) && !skip.test(before) && skip.exec(after)?.[0]
  return found ? [`${path} is no test, and gained "${found}", with which it could skip one.`] : []
}

/** A Rust source keeps its own tests, and the attribute that compiles them. */
export function harmedInlineTests(revision: Revision): string[] {
  const { path, before = '', after = '' } = revision
  if (!path.endsWith('.rs')) return []
  const modules = (text: string): string[] =>
    text.match(/(#\[[^\n]*\]\s*)*#\[cfg\(test\)\]\s*(#\[[^\n]*\]\s*)*(pub\s+)?mod\s+\w+/g)?.map(squeezed) ??
    []
  const isOff = modules(before).some((module) => !modules(after).includes(module))
  return [
    ...harmedTests(revision),
    ...(isOff ? [`The test module in ${path} was removed or switched off.`] : []),
  ]
}
