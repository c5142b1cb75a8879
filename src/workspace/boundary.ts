import { existsSync } from 'node:fs'
import { delimiter, isAbsolute, join, resolve } from 'node:path'
import { bubblewrapArgs, canOverlay, SEEN, standIns } from './bubblewrap.js'
import { overlaidCache, plainCache } from './caches.js'
import { runLine, shellArgv } from './command.js'
import { inheritedEnv } from './environment.js'
import { furnish, inherit } from './home.js'
import { sandboxNote } from './note.js'
import { followLinks, isWithin, realPath, rebase } from './paths.js'
import { placesOf } from './project.js'
import { type Sandbox, sandboxOn } from './sandbox.js'
import { seatbeltProfile } from './seatbelt.js'
import { type Mount, mountAt, onMachine, viewOf } from './view.js'
import type { CommandOptions, CommandResult, Launch, LaunchOptions, Site } from './workspace.js'

export interface Layout {
  /** Holds the home, temp and scratch folders. */
  base: string
  /** The workspace's files. */
  path: string
  /** Further mounts, given where commands see the workspace. */
  guards?: (root: string) => Mount[]
}

/** What one workspace's commands and file tools can reach, and how programs are started within that. */
export class Boundary {
  /** Folders that go first on the PATH. */
  readonly programs: string[] = []
  distrusted = false
  private preparedIn: readonly string[] = []
  private furnished?: Promise<Mount[]>
  private readonly lanes = new Set<number>()

  constructor(
    private readonly site: Site,
    private readonly layout: Layout,
  ) {}

  private get sandbox(): Sandbox | undefined {
    return this.site.sandbox === 'off' ? undefined : sandboxOn(this.site.env)
  }

  private get overlaid(): boolean {
    return this.sandbox?.kind === 'bubblewrap' && canOverlay(this.sandbox.program, this.layout.base)
  }

  /** The workspace, home and temp folders as commands see them. */
  get seen(): typeof SEEN {
    const { base, path } = this.layout
    return this.sandbox?.kind === 'bubblewrap'
      ? SEEN
      : { root: path, home: join(base, 'home'), tmp: join(base, 'tmp') }
  }

  /** Gives commands the home and caches of the workspaces with these bases. */
  async inheritFrom(preparedIn: readonly string[]): Promise<void> {
    this.preparedIn = preparedIn
    if (await this.furnished) await inherit(this.layout.base, preparedIn, this.overlaid)
  }

  private ownMounts(): Mount[] {
    const { base, path, guards } = this.layout
    const { root, home, tmp } = this.seen
    return [
      { kind: 'write', at: root, from: path },
      { kind: 'write', at: home, from: join(base, 'home') },
      ...(guards?.(root) ?? []),
      ...this.programs.map((from, index): Mount => ({
        kind: 'read',
        at: this.programFolder(from, index),
        from,
      })),
    ].toSpliced(0, 0, { kind: 'write', at: tmp, from: join(base, 'tmp') }) as Mount[]
  }

  private programFolder(folder: string, index: number): string {
    return this.seen === SEEN ? `/run/bin/${index}` : folder
  }

  private mounts(): Mount[] {
    const own = this.ownMounts()
    return [...own.slice(0, 1), ...viewOf(this.site).mounts, ...own.slice(1)]
  }

  /** As `Workspace.locate`, for an absolute path. */
  locate(path: string, access: 'read' | 'write'): string | undefined {
    if (path.includes('\0')) return undefined
    const { root } = this.seen
    const mounts = this.mounts()
    const named = isWithin(path, this.layout.path) ? root + path.slice(this.layout.path.length) : path
    const end = followLinks(named, (step) => onMachine(step, mounts))
    if (end === undefined || (access === 'write' && mountAt(end, mounts)?.kind !== 'write')) return undefined
    // A file tool that walks a folder would not stop at a mask.
    if (mounts.some((mount) => mount.kind === 'mask' && isWithin(mount.at, end))) return undefined
    return onMachine(end, mounts)
  }

  private async furnish(): Promise<Mount[]> {
    const { base } = this.layout
    const { caches, settings } = viewOf(this.site)
    const mounted = this.seen === SEEN
    await furnish(this.site, {
      base,
      preparedIn: this.preparedIn,
      caches: mounted ? caches : [],
      overlaid: this.overlaid,
    })
    return mounted ? standIns(base, settings.onMachine) : []
  }

  private hasNetwork(options: LaunchOptions): boolean {
    return options.network === true || this.site.sandbox === 'off' || this.site.sandbox.network
  }

  private environment(options: LaunchOptions): Record<string, string> {
    const { home, tmp } = this.seen
    const { sandbox, env } = this.site
    const network = this.hasNetwork(options) || this.sandbox?.kind === 'none'
    const inherited = inheritedEnv(env, { network, passed: sandbox === 'off' ? [] : sandbox.env })
    const first = this.programs.map((folder, index) => this.programFolder(folder, index)).reverse()
    const PATH = [...first, ...viewOf(this.site).path].join(delimiter)
    return { USER: 'developer', ...inherited, HOME: home, TMPDIR: tmp, PATH, ...options.env }
  }

  private extraMounts({ atRealPath, readOnly = [], writable = [] }: LaunchOptions): Mount[] {
    const { path, guards } = this.layout
    const shown = (kind: 'read' | 'write') => (at: string) => {
      const from = realPath(at)
      return from ? [{ kind, at: resolve(at), from }] : []
    }
    const real: Mount[] = atRealPath
      ? [{ kind: 'write', at: path, from: path }, ...(guards?.(path) ?? [])]
      : []
    const extra = [...readOnly.flatMap(shown('read')), ...writable.flatMap(shown('write'))]
    return [...real, ...extra.sort((a, b) => a.at.length - b.at.length)]
  }

  private freeLane(): number {
    let lane = 0
    while (this.lanes.has(lane)) lane++
    this.lanes.add(lane)
    return lane
  }

  /** `options.cwd` is absolute. */
  async launch(argv: readonly string[], options: LaunchOptions & { cwd: string }, lane = this.freeLane()) {
    const { sandbox } = this
    if (sandbox?.kind === 'none' && this.distrusted) throw sandbox.problem
    const stoodIn = await (this.furnished ??= this.furnish())
    const env = this.environment(options)
    const [file = '', ...args] = argv
    if (!sandbox || sandbox.kind === 'none') return { file, args, env, cwd: options.cwd } satisfies Launch

    const { base, path } = this.layout
    const network = this.hasNetwork(options)
    const mounts = [...this.mounts(), ...stoodIn, ...this.extraMounts(options)]
    if (sandbox.kind === 'seatbelt') {
      return {
        file: sandbox.program,
        args: ['-p', seatbeltProfile(mounts, network), ...argv],
        env,
        cwd: options.cwd,
      }
    }
    // Offline, only `mvn install` adds something to a cache that cannot be made again from it.
    const lasting = (name: string) => network || (name === 'maven' && existsSync(join(path, 'pom.xml')))
    const caches = viewOf(this.site).caches.flatMap((cache) =>
      (this.overlaid ? overlaidCache : plainCache)(cache, {
        ...{ base, preparedIn: this.preparedIn, network, lane },
        lasting: lasting(cache.name),
      }),
    )
    const cwd =
      options.atRealPath && isWithin(options.cwd, SEEN.root)
        ? rebase(options.cwd, SEEN.root, path)
        : options.cwd
    return {
      file: sandbox.program,
      args: [...bubblewrapArgs(mounts, caches, network, cwd), ...argv],
      env,
      cwd: base,
    }
  }

  /** `options.cwd` is absolute. */
  async run(text: string, options: CommandOptions & LaunchOptions & { cwd: string }): Promise<CommandResult> {
    const lane = this.freeLane()
    try {
      const launch = await this.launch(shellArgv(options.cwd, this.seen.root), { ...options, cwd: '/' }, lane)
      const result = await runLine(launch, { ...options, text, inBubblewrap: this.seen === SEEN })
      const isSandboxed = this.sandbox && this.sandbox.kind !== 'none'
      if (result.exitCode === 0 || !isSandboxed) return result
      const note = sandboxNote(result.output, {
        network: this.hasNetwork(options),
        isHidden: (path) => this.isHidden(path),
      })
      return note ? { ...result, sandboxNote: note } : result
    } finally {
      this.lanes.delete(lane)
    }
  }

  /** The project is left out: a note would tell the agent which of its guesses are right. */
  private isHidden(path: string): boolean {
    const inProject = placesOf(this.site).project.some((folder) => isWithin(realPath(path) ?? path, folder))
    return isAbsolute(path) && !inProject && existsSync(path) && !existsSync(this.locate(path, 'read') ?? '')
  }
}
