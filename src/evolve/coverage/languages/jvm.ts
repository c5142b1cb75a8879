import {
  DOUBLE_QUOTED,
  type Language,
  SINGLE_QUOTED,
  skipAround,
  SLASH_COMMENT,
  type Source,
  tokensOf,
  type Unit,
} from '../source.js'

const NAME = String.raw`[\p{L}_$][\p{L}\p{N}_$]*`
const ITEM = new RegExp(
  String.raw`@[\w.:]+|\b(?:class|object)\s+(${NAME})|\bfun\s+(?=")|(?<![\p{L}\p{N}_$])(${NAME})\s*(?=\()|"(?= +"\s*[{.])|[;{}]`,
  'gu',
)
const TEST =
  /@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate|Property|Theory)\b/
const SKIP = /@(?:[\w.]+\.)?(?:Disabled\w*|Ignored?\b|Enabled\w+)|\benabled\s*=\s*false/
const SKIP_CALL =
  /\b(?:assumeTrue\(\s*false|assumeFalse\(\s*true|Assumptions\.abort\(|throw\s+(?:new\s+)?(?:SkipException|TestAbortedException))/g
const KOTEST = /^(x?)(?:(test|it|should|scenario|expect)|describe|context|feature)$/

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
  unitsIn(source) {
    const { code } = source
    const units: Unit[] = []
    let first: number | undefined
    ITEM.lastIndex = 0
    for (let match; (match = ITEM.exec(code));) {
      const next = source.next(ITEM.lastIndex)
      if (match[0].startsWith('@')) {
        first ??= match.index
        if (code[next] === '(') ITEM.lastIndex = source.after(next)
        continue
      }
      const unit =
        match[0].length === 1 && match[0] !== '"' && !match[2] ? undefined : declared(source, match, first)
      if (unit) units.push(unit)
      first = undefined
    }
    skipAround(units, code, SKIP_CALL)
    return units
  },
}

function declared(source: Source, match: RegExpExecArray, first: number | undefined): Unit | undefined {
  const { code } = source
  const { 0: head, 1: className, 2: method, index: at } = match
  const start = first ?? Math.max(source.next(code.lastIndexOf('\n', at) + 1), at - 40)
  const annotations = code.slice(start, at)
  const next = at + head.length
  const unit = (kind: Unit['kind'], name: string, skipped = SKIP.test(annotations)): Unit => {
    const shown = /@DisplayName\(\s*"/.exec(annotations)
    const title = shown ? source.stringAt(start + shown.index + shown[0].length - 1) : undefined
    return { kind, name, title, start, at, end: endOfBody(source, next), skipped }
  }
  if (className)
    return code.endsWith('.', at) || code.endsWith('::', at) ? undefined : unit('suite', className)
  if (head === '"') {
    const name = source.stringAt(at) ?? ''
    const tail = /^ +"\s*(?:\{|\.config\(([^)]*))/.exec(code.slice(next, next + 2000))
    return tail && annotations === ''
      ? unit('test', name, name.startsWith('!') || SKIP.test(tail[1] ?? ''))
      : undefined
  }
  const isOldStyle =
    method?.startsWith('test') &&
    /\bpublic\s+void\s+$/.test(annotations) &&
    /\bextends\s+TestCase\b/.test(code)
  if (TEST.test(annotations) || isOldStyle) return unit('test', method ?? source.stringAt(next) ?? '')
  const [isKotest, crossed, isTest] = KOTEST.exec(method ?? '') ?? []
  const title = isKotest && annotations === '' ? source.stringAt(source.next(next + 1)) : undefined
  if (title === undefined) return undefined
  const config = /^\s*(?:\{|\.config\(([^)]*))/.exec(code.slice(source.after(next), source.after(next) + 500))
  if (!config) return undefined
  return unit(
    isTest ? 'test' : 'suite',
    title,
    crossed === 'x' || title.startsWith('!') || SKIP.test(config[1] ?? ''),
  )
}

/** A body is the first block after the name. A Kotest class has it inside its constructor call. */
function endOfBody(source: Source, from: number): number {
  const open = source.code.indexOf('{', from)
  return open < 0 ? source.code.length : source.after(open)
}
