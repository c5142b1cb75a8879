import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Problem } from '../input/problem.js'
import type { Contents } from './contents.js'
import { IDENTITY } from './home.js'
import { asPattern, TOOL_CACHES } from './ignored.js'
import type { Launcher } from './launcher.js'
import { isWithin } from './paths.js'
import { changesBetween, type Entry, type Scanner, type Tree } from './tree.js'

const NUL = Buffer.from([0])
const GIT_TIMEOUT_MS = 10 * 60_000
const DATE = '2025-01-01T12:00:00Z'

/** With these, the same files make the same commit. */
export const FIXED_COMMIT = {
  GIT_AUTHOR_NAME: IDENTITY.name,
  GIT_AUTHOR_EMAIL: IDENTITY.email,
  GIT_AUTHOR_DATE: DATE,
  GIT_COMMITTER_NAME: IDENTITY.name,
  GIT_COMMITTER_EMAIL: IDENTITY.email,
  GIT_COMMITTER_DATE: DATE,
}

// $NOTES holds `exclude`, and two lists of paths to commit: `standing` as they are, `former` as they are in `files`.
// Plumbing runs no commit hook, and an index of its own leaves alone what a set-up command staged.
const EXCLUDE = `set -e
if [ ! -e .git/HEAD ]; then
  git init -q --template= -b main
  printf '[user]\\n\\tname = %s\\n\\temail = %s\\n' "$GIT_AUTHOR_NAME" "$GIT_AUTHOR_EMAIL" >> .git/config
fi
mkdir -p .git/hooks .git/info
cat "$NOTES/exclude" >> .git/info/exclude
`
const COMMIT = `
stage() {
  git update-index --add --remove --replace -z --stdin < "$NOTES/standing"
  if [ -s "$NOTES/former" ]; then
    (export GIT_DIR="$PWD/.git"; cd "$NOTES/files"; git --work-tree=. update-index --add --replace -z --stdin < ../former)
  fi
}
if head=$(git rev-parse -q --verify HEAD); then
  for doing in MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD rebase-merge rebase-apply; do [ ! -e .git/$doing ] || exit 0; done
  if git diff --cached --quiet; then
    stage
    tree=$(git write-tree)
  else
    tree=$(set -e; export GIT_INDEX_FILE="$PWD/.git/index.new"; git read-tree HEAD; stage; git write-tree; rm "$GIT_INDEX_FILE")
    stage
  fi
  [ "$tree" = "$(git rev-parse 'HEAD^{tree}')" ] || git update-ref HEAD "$(git commit-tree -p "$head" -m 'Update files' "$tree")"
else
  stage
  git update-ref -m 'commit (initial): Initial commit' HEAD "$(git commit-tree -m 'Initial commit' "$(git write-tree)")"
fi
`

interface Parts {
  launcher: Launcher
  root: () => string
  scanner: Scanner
  contents: Contents
  /** A private folder. */
  notes: string
}

/**
 * Keeps a workspace's git repository in step with its set-up. Git runs only when a command is about to, and only
 * within the boundary; until then it is enough to remember what is owed.
 */
export class History {
  readonly hidden: string[] = []
  /** The files when the set-up ended. */
  settled?: Tree
  private seen: Tree['entries'] = new Map()
  /** Written by set-up steps, and not touched by a command since. */
  private readonly written = new Set<string>()
  /** To be committed as they were; undefined for a deletion. */
  private readonly owed = new Map<string, Entry | undefined>()
  private readonly excluded = new Set<string>()
  private hasRun = false
  private work: Promise<unknown> = Promise.resolve()

  /** With `commits: false` the folder's repository is somebody else's, and is left alone. */
  constructor(
    private readonly parts: Parts,
    private readonly commits: boolean,
  ) {}

  private inTurn<T>(task: () => Promise<T>): Promise<T> {
    const result = this.work.then(task)
    this.work = result.catch(() => {})
    return result
  }

  async idle(): Promise<void> {
    await this.work
  }

  private async look(): Promise<{ tree: Tree; changed: string[] }> {
    const tree = await this.parts.scanner.scan({ keep: this.parts.contents })
    const changed = changesBetween(this.seen, tree.entries).map(({ path }) => path)
    this.seen = tree.entries
    return { tree, changed }
  }

  /** Runs `copy`, and owes a commit of what it brings. */
  adding(copy: () => Promise<void>): Promise<void> {
    return this.inTurn(async () => {
      for (const path of (await this.look()).changed) this.written.add(path)
      await copy()
      for (const path of (await this.look()).changed) this.owed.set(path, this.seen.get(path))
    })
  }

  settle(): Promise<void> {
    return this.inTurn(async () => {
      if (this.settled) return
      const { tree, changed } = await this.look()
      for (const path of [...this.written, ...changed]) this.owed.set(path, this.seen.get(path))
      this.settled = tree
    })
  }

  /** Brings the repository up to date, and says how long that waited for a core. */
  beforeCommand(signal?: AbortSignal): Promise<number> {
    return this.inTurn(async () => {
      if (!this.commits) return 0
      const { tree, changed } = this.settled ? { tree: this.settled, changed: [] } : await this.look()
      for (const path of changed) this.written.add(path)
      const builds = tree.rules.buildFolders
      const lines = [...TOOL_CACHES, ...[...builds, ...this.hidden].map(asPattern)].filter(
        (line) => !this.excluded.has(line),
      )
      if (lines.length === 0 && this.owed.size === 0) return 0
      const queuedMs = await this.update(lines, signal)
      for (const line of lines) this.excluded.add(line)
      this.owed.clear()
      this.hasRun = true
      return queuedMs
    })
  }

  /** What a set-up command changed is as it wanted it. */
  afterCommand(): Promise<void> {
    return this.inTurn(async () => {
      if (this.commits && !this.settled)
        for (const path of (await this.look()).changed) this.written.delete(path)
    })
  }

  private async update(excludes: readonly string[], signal?: AbortSignal): Promise<number> {
    const { launcher, root, notes } = this.parts
    // The machine's own git, even where a gateway stands in for it.
    const env = { ...FIXED_COMMIT, NOTES: notes, PATH: launcher.machinePath }
    const run = (script: string) =>
      launcher.run(script, { cwd: root(), signal, timeoutMs: GIT_TIMEOUT_MS, readOnly: [notes], env })
    rmSync(notes, { recursive: true, force: true })
    mkdirSync(notes, { recursive: true })
    const staged =
      this.hasRun && this.owed.size > 0
        ? await run('git diff --cached --name-only --no-renames -z')
        : undefined
    for (const path of staged?.output.split('\0') ?? []) this.owed.delete(path)
    writeFileSync(join(notes, 'exclude'), excludes.map((line) => `${line}\n`).join(''))
    await this.writeLists()
    const result = await run(EXCLUDE + (this.hasRun && this.owed.size === 0 ? '' : COMMIT))
    if (result.exitCode === 0) return result.queuedMs + (staged?.queuedMs ?? 0)
    const remedy = result.exitCode === 127 ? 'Install git.' : undefined
    throw new Problem(`the workspace could not be made a git repository: ${result.output.trim()}`, remedy)
  }

  /** A file tool may have changed a file since it was owed, and that change is not the set-up's. */
  private async writeLists(): Promise<void> {
    const { scanner, contents, notes } = this.parts
    const now = (await scanner.scan({ rules: this.settled?.rules })).entries
    const standing: Buffer[] = []
    const former: Buffer[] = []
    for (const [path, entry] of this.owed) {
      if (entry?.kind === 'other' || this.hidden.some((hidden) => isWithin(path, hidden))) continue
      const current = now.get(path)
      const content = entry && contents.get(entry.hash)
      const name = Buffer.isBuffer(entry?.file)
        ? entry.file.subarray(scanner.rootBytes + 1)
        : Buffer.from(path)
      if (current?.hash === entry?.hash && current?.kind === entry?.kind) standing.push(name, NUL)
      else if (entry && content) {
        const file = join(notes, 'files', path)
        mkdirSync(dirname(file), { recursive: true })
        if (entry.kind === 'link') symlinkSync(content, file)
        else writeFileSync(file, content, { mode: entry.kind === 'executable' ? 0o755 : 0o644 })
        former.push(Buffer.from(path), NUL)
      }
    }
    writeFileSync(join(notes, 'standing'), Buffer.concat(standing))
    writeFileSync(join(notes, 'former'), Buffer.concat(former))
  }
}
