import type { Settings } from '../spec/settings.js'
import { commandsOf } from './commands.js'

const MANIFEST =
  /(^|\/)(package\.json|pyproject\.toml|setup\.(py|cfg)|Pipfile|requirements[^/]*\.txt|requirements\/[^/]+\.txt|go\.mod|Cargo\.toml|pom\.xml|(build|settings)\.gradle(\.kts)?|libs\.versions\.toml)$/
const LOCKFILE =
  /(^|\/)(package-lock\.json|npm-shrinkwrap\.json|yarn\.lock|pnpm-lock\.yaml|uv\.lock|poetry\.lock|go\.sum|Cargo\.lock)$/

export const isManifest = (path: string) => MANIFEST.test(path)
/** Only the runner's installs write these: an edited one could fetch anything under the test runner's name. */
export const isLockfile = (path: string) => LOCKFILE.test(path)

interface Project {
  settings: Settings
  has: (path: string) => boolean
  read: (path: string) => Promise<string>
}

async function forNode({ has, read }: Project): Promise<string | undefined> {
  if (!/ependencies"\s*:\s*\{\s*"|"workspaces"/.test(await read('package.json'))) return undefined
  if (has('pnpm-lock.yaml')) return 'pnpm install --no-frozen-lockfile'
  return has('yarn.lock') ? 'yarn install' : 'npm install --no-audit --no-fund'
}

async function forPython({ settings, has, read }: Project): Promise<string | undefined> {
  if (has('uv.lock')) return 'uv sync --all-extras'
  const tools = new Set(
    commandsOf(settings)
      .join(' ')
      .match(/\b(pytest|ruff|black|flake8|mypy|pylint|isort)\b/g),
  )
  const lists = ['requirements.txt', 'requirements-dev.txt', 'requirements-test.txt'].filter(has)
  const isPackage = has('setup.py') || /^\[(project|tool\.poetry)\]/m.test(await read('pyproject.toml'))
  const wanted = [...lists.map((list) => `-r ${list}`), ...(isPackage ? ["-e '.[dev,test]'"] : []), ...tools]
  if (wanted.length === 0) return undefined
  return `python3 -m venv .venv && .venv/bin/python -m pip install -q --disable-pip-version-check ${wanted.join(' ')}`
}

/** The empty test fills the build cache, which spares every later checkout compiling the standard library. */
const GO = `go mod download && go list -mod=mod -e -deps -test ./... >/dev/null &&
cd "$(mktemp -d)" && go mod init -- probe 2>/dev/null &&
printf 'package probe\\nimport "testing"\\nfunc TestProbe(*testing.T) {}\\n' > probe_test.go && go test`

/**
 * Maven and Gradle fetch plugins and test engines only when they use them. So the project's own commands are run
 * once with the network, on a copy in which an empty test stands for all the code.
 */
function forJava({ settings, has }: Project): string | undefined {
  if (!['pom.xml', 'build.gradle', 'build.gradle.kts'].some(has)) return undefined
  const warmUp = commandsOf(settings).filter((command) => command !== settings.testCmd)
  return [
    'copy=$(mktemp -d) && cp -R . "$copy" && cd "$copy" && rm -rf .git || exit',
    `find . \\( -name '*.java' -o -name '*.kt' \\) -path '*/src/*' -delete`,
    `find . -name pom.xml -o -name 'build.gradle*' | while read -r file; do`,
    '  tests="${file%/*}/src/test/java" && mkdir -p "$tests" && echo "public class ProbeTest {}" > "$tests/ProbeTest.java"',
    'done',
    ...[...warmUp, settings.testCmd].map((command) => `(\n${command}\n) 2>&1 | tee -a "$copy.log"`),
    `! grep -qE 'Could not (resolve|transfer|find artifact)|could not be resolved|Non-(parseable|resolvable)' "$copy.log"`,
  ].join('\n')
}

type Installer = (project: Project) => Promise<string | undefined> | string | undefined

const INSTALLERS = new Map<string, Installer>([
  ['rust', ({ has }) => (has('Cargo.toml') ? 'cargo fetch' : undefined)],
  ['go', ({ has }) => (has('go.mod') ? GO : undefined)],
  ['java', forJava],
  ['python', forPython],
  ['node', forNode],
  ['typescript', forNode],
])

/** What installs the project's dependencies, by its language or else by its files. Undefined when it has none. */
export async function installCommand(project: Project): Promise<string | undefined> {
  const { installCmd, language = '' } = project.settings
  if (installCmd) return installCmd
  const own = INSTALLERS.get(language)
  for (const installer of own ? [own] : INSTALLERS.values()) {
    const command = await installer(project)
    if (command) return command
  }
  return undefined
}
