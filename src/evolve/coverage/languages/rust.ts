import { type Language, SLASH_COMMENT, tokensOf, type Unit } from '../source.js'

const ITEM = /#!?\[|\b(fn|mod)\s+(?:r#)?([\p{L}\p{N}_]+)(?:[^{;[]|\[[^\]]*\]){0,2000}[{;]|[;{}]/gu
const TEST = /#\[\s*(?:\w+::)*(?:test|rstest|test_case|quickcheck|proptest|wasm_bindgen_test)\b/
const SKIP =
  /#\[\s*(?:ignore\b|cfg_attr\([^\]]*\bignore\b)|cfg\(\s*(?:any\(\s*\)|not\(\s*test\s*\)|false|FALSE)\s*\)/

export const rust: Language = {
  tokens: tokensOf(
    SLASH_COMMENT,
    ...['###', '##', '#', ''].map((hashes) => String.raw`\bb?r${hashes}"[^]*?(?:"${hashes}|$)`),
    String.raw`"[^"\\]*(?:\\[^][^"\\]*)*(?:"|$)`,
    String.raw`'(?:[^'\\\n]|\\.[^'\n]{0,8})'`,
  ),
  declaration: /#\[(?:\w+::)*test\b|\bfn\s+\w+\s*\(\)/,
  unitsIn(source) {
    const { code } = source
    const units: Unit[] = []
    let skipsAll = false
    let first: number | undefined
    ITEM.lastIndex = 0
    for (let match; (match = ITEM.exec(code));) {
      const { 0: head, 1: keyword, 2: name = '', index: at } = match
      if (head.startsWith('#')) {
        ITEM.lastIndex = source.after(at + head.length - 1)
        if (head === '#![') skipsAll ||= SKIP.test(code.slice(at, ITEM.lastIndex))
        else first ??= at
        continue
      }
      const start = first ?? at
      const attributes = code.slice(start, at)
      first = undefined
      if (!head.endsWith('{') || !(keyword === 'mod' || (keyword && TEST.test(attributes)))) continue
      const end = source.after(at + head.length - 1)
      const skipped = skipsAll || SKIP.test(attributes)
      units.push({ kind: keyword === 'mod' ? 'suite' : 'test', name, start, at, end, skipped })
    }
    return units
  },
}
