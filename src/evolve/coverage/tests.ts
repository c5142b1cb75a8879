import { go } from './languages/go.js'
import { javascript } from './languages/javascript.js'
import { jvm } from './languages/jvm.js'
import { python } from './languages/python.js'
import { rust } from './languages/rust.js'
import { type Marker, markersIn } from './markers.js'
import { holding, type Language, Source, type Unit, unitAround } from './source.js'

export interface TestFile {
  source: Source
  tests: Unit[]
  markers: Marker[]
}

const CONVENTIONS: [extension: RegExp, testPath: RegExp, Language][] = [
  [/\.py$/, /(?:^|\/)(?:test_[^/]*|tests?|[^/]*_tests?)\.py$|(?:^|\/)tests?\/(?:.*\/)?test[^/]*$/, python],
  [
    /(?<!\.d)\.[cm]?[jt]sx?$/,
    /(?:^|\/)(?:__tests__|tests?|spec|e2e)\/|(?:^|[/._-])test\.\w+$|[._-](?:spec|cy)\.\w+$|(?:^|\/)test-[^/]*$/,
    javascript,
  ],
  [/\.go$/, /(?:^|\/)[^/_.][^/]*_test\.go$/, go],
  [/\.rs$/, /(?:^|\/)tests\/|(?:^|[/_])tests?\.rs$/, rust],
  [
    /\.(?:java|kt)$/,
    /(?:^|\/)(?:tests?|src\/\w+Test)\/|^(?!(?:.*\/)?src\/main\/)(?:.*\/)?(?:Test[A-Z]\w*|\w*(?:Tests?|TestCase|IT|Spec))\.\w+$/,
    jvm,
  ],
]

function conventionOf(path: string) {
  return CONVENTIONS.find(([extension]) => extension.test(path))
}

/** Whether a path, from the project's root, is named as a file of tests is in its language. */
export function isTestFile(path: string): boolean {
  return conventionOf(path)?.[1].test(path) ?? false
}

/** As `isTestFile`, and any Rust source, since Rust keeps unit tests beside the code. */
export function mayHoldTests(path: string): boolean {
  return path.endsWith('.rs') || isTestFile(path)
}

export function declaresTests(path: string, text: string): boolean {
  return Boolean(readTests(path, text)?.tests.length)
}

/** The tests that a file declares, in order. One that is commented out, or inside a string, is not there. */
export function readTests(path: string, text: string): TestFile | undefined {
  const language = conventionOf(path)?.[2]
  if (!language) return undefined
  const source = new Source(text, language.tokens)
  const units = language.unitsIn(source)
  for (const [index, unit] of units.entries()) unit.parent = holding(units[index - 1], unit.start)
  let skipsAll = false
  for (const { index } of language.skipCall ? source.code.matchAll(language.skipCall) : []) {
    const unit = unitAround(units, index)
    if (unit) unit.skipped = true
    else skipsAll ||= index === 0 || source.code[index - 1] === '\n'
  }
  for (const unit of units) unit.skipped ||= unit.parent?.skipped ?? skipsAll
  const tests = units.filter(({ kind }) => kind === 'test')
  return { source, tests, markers: markersIn(source, units, language) }
}
