import { posix } from 'node:path'

/** How the usual runners mention a test or a file that passed, or that they are about to run. */
const NOT_A_FAILURE =
  /^\s*(ok\b|[✔✓√▶>]\s(?!.*FAILED)|PASS\b|--- (PASS|SKIP)|=== |# Subtest|Running\b|\[INFO\])|\b(PASSED|SKIPPED)\b|\.\.\. (ok|ignored|skipped)|\.py [.sx]+\s*(\[.*\])?$/

/** The longest part of a test's name that a runner prints as it is written. */
function printed(name: string): string {
  const pieces = name.split(/%\w|\$\{[^}]*\}|\$\w+|\{\w*\}|[#\\]/).map((piece) => piece.trim())
  return pieces.reduce((longest, piece) => (piece.length > longest.length ? piece : longest), '')
}

function mentions(output: string, names: readonly string[]): boolean {
  // Go prints a subtest's spaces as underscores.
  const plain = (text: string) => text.replaceAll('_', ' ')
  const wanted = names.filter(Boolean).map((name) => {
    const escaped = plain(name).replace(/[.*+?^${}()|[\]\\]/g, '\\$&')
    return new RegExp(`(?<![\\p{L}\\p{N}])${escaped}(?![\\p{L}\\p{N}])`, 'u')
  })
  return output
    .split('\n')
    .some((line) => !NOT_A_FAILURE.test(line) && wanted.some((name) => name.test(plain(line))))
}

/** Whether a failing suite's output lays the failure on the test. */
export function blamesTest(output: string, test: string): boolean {
  return mentions(output, [printed(test)])
}

/** The same for a file, as a compiler would name it, or a runner its class or module. */
export function blamesFile(output: string, file: string): boolean {
  const { base, name, ext } = posix.parse(file)
  return mentions(output, ['.java', '.kt', '.py'].includes(ext) ? [base, name] : [base])
}
