import {
  DOUBLE_QUOTED,
  type Language,
  SINGLE_QUOTED,
  SLASH_COMMENT,
  type Source,
  tokensOf,
  type Unit,
} from '../source.js'

const NAME = String.raw`[\p{L}_$][\p{L}\p{M}\p{N}_$]*`
/** An annotation, a class, a function with a name in backticks, a call or a method, or the end of a statement. */
const ITEM = new RegExp(
  String.raw`@[\w.:]+|(?<![.:])\b(?:class|object)\s+(${NAME})|\bfun\s+(?=")|(?<![\p{L}\p{M}\p{N}_$])(${NAME})\s*(?=\()|[;{}]`,
  'gu',
)
const TEST =
  /@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate|Property|Theory)\b/
const SKIP = /@(?:[\w.]+\.)?(?:Disabled\w*|Ignored?\b|Enabled\w+)|\benabled\s*=\s*false/
const SKIP_CALL =
  /\b(?:assumeTrue\(\s*false|assumeFalse\(\s*true|Assumptions\.abort\(|throw\s+(?:new\s+)?(?:SkipException|TestAbortedException))/g
/** `test("name") {`, or a bare `"name" {`, perhaps with `.config(…)` before the brace. */
const KOTEST =
  /(?<=^[ \t]*)(?:(x?)(?:(test|it|should|scenario|expect)|describe|context|feature)\((" *")\)|(" *"))(?:\.config\(([^)]*)\))?\s*\{/gm
const BODY_OR_NEXT = /[({;}]|\n[ \t]*(?=@|fun\b)|\bclass\s/g

/** JUnit 3 to 5, TestNG, kotlin.test and Kotest. */
export const jvm: Language = {
  tokens: tokensOf(
    SLASH_COMMENT,
    String.raw`"""[^]*?(?:"""|$)`,
    DOUBLE_QUOTED,
    SINGLE_QUOTED,
    String.raw`\x60[^\x60\n]*\x60`,
  ),
  declaration: /@Test\b|\b(?:void|fun)\s+\S[^(\n]*\(\)/,
  skipCall: SKIP_CALL,
  unitsIn(source) {
    const specs = source.code.includes('kotest') ? kotestUnits(source) : []
    return [...annotatedUnits(source), ...specs].sort((a, b) => a.start - b.start)
  },
}

function annotatedUnits(source: Source): Unit[] {
  const { code } = source
  const units: Unit[] = []
  const isOldStyle = /\bextends\s+TestCase\b/.test(code)
  let first: number | undefined
  ITEM.lastIndex = 0
  for (let match; (match = ITEM.exec(code));) {
    const { 0: head, 1: className, 2: method, index: at } = match
    const next = source.next(ITEM.lastIndex)
    if (head.startsWith('@')) {
      first ??= at
      if (code[next] === '(') ITEM.lastIndex = source.after(next)
      continue
    }
    const start = first ?? at - (/[a-z][a-z ]*$/.exec(code.slice(Math.max(0, at - 40), at))?.[0].length ?? 0)
    const lead = code.slice(start, at)
    first = undefined
    if (';{}'.includes(head)) continue
    const isTest =
      TEST.test(lead) || (isOldStyle && method?.startsWith('test') && /\bpublic +void\b/.test(lead))
    if (!className && !isTest) continue
    const shown = /@DisplayName\(\s*"/.exec(lead)
    units.push({
      kind: className ? 'suite' : 'test',
      name: className ?? method ?? source.stringAt(next) ?? '',
      title: shown ? source.stringAt(start + shown.index + shown[0].length - 1) : undefined,
      start,
      at,
      end: endOfBody(source, next),
      skipped: SKIP.test(lead),
    })
  }
  return units
}

function kotestUnits(source: Source): Unit[] {
  return [...source.code.matchAll(KOTEST)].map(
    ({ 0: head, 1: crossed, 2: test, 4: bare, 5: config = '', index }) => {
      const name = source.stringAt(index + head.indexOf('"')) ?? ''
      const skipped = crossed === 'x' || name.startsWith('!') || SKIP.test(config)
      const end = source.after(index + head.length - 1)
      return { kind: test || bare ? 'test' : 'suite', name, start: index, at: index, end, skipped }
    },
  )
}

/** In Kotlin, a body may be an expression, which ends where the next member begins. */
function endOfBody(source: Source, from: number): number {
  const { code } = source
  BODY_OR_NEXT.lastIndex = from
  for (let match; (match = BODY_OR_NEXT.exec(code));) {
    if (match[0] === '{') return source.after(match.index)
    if (match[0] !== '(') return match.index
    BODY_OR_NEXT.lastIndex = source.after(match.index)
  }
  return code.length
}
