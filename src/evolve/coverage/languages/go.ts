import { DOUBLE_QUOTED, type Language, SINGLE_QUOTED, SLASH_COMMENT, tokensOf, type Unit } from '../source.js'

const DECLARATION =
  /\bfunc\s+(?:\([^()]*\)\s*)?((?:Test|Fuzz)(?!\p{Ll})[\p{L}\p{N}_]*)\s*\(|\b\w+\.Run\((?=\s*")/gu
/** A constraint that no ordinary build meets. */
const NEVER_BUILT = /^\/\/(?:go:build|\s*\+build)\s+(?:ignore|never|skip|disabled?)\s*$/m

/** The testing package, with subtests and testify's suites. */
export const go: Language = {
  tokens: tokensOf(SLASH_COMMENT, DOUBLE_QUOTED, SINGLE_QUOTED, String.raw`\x60[^\x60]*(?:\x60|$)`),
  declaration: /\bfunc\s+Test\w*\s*\(|\.Run\("/,
  skipCall: /\.Skip(?:f|Now)?\(/g,
  unitsIn(source) {
    const { code } = source
    const skipped = NEVER_BUILT.test(source.text)
    const units: Unit[] = []
    for (const { 0: head, 1: declared, index } of code.matchAll(DECLARATION)) {
      const open = index + head.length - 1
      if (declared === 'TestMain' || (!declared && !/^[^,)]*,\s*func\b/.test(code.slice(open, open + 2000))))
        continue
      const name = declared ?? source.stringAt(source.next(open + 1)) ?? ''
      const end = source.after(declared ? source.next(source.after(open)) : open)
      units.push({ kind: 'test', name, start: index, at: index, end, skipped })
    }

    return units
  },
}
