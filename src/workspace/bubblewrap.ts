import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Problem } from '../input/problem.js'
import { followLinks, linkTarget } from './paths.js'
import { bubblewrapFailure, ISOLATION } from './sandbox.js'
import { type Mount, mountAt, onMachine } from './view.js'

export const SEEN = { root: '/workspace', home: '/home/workspace', tmp: '/tmp' }

const overlays = new Map<string, boolean>()

/** Overlays need bubblewrap 0.11, and a kernel and a temp folder that allow them, so one is tried in `base`. */
export function canOverlay(program: string, base: string): boolean {
  if (!overlays.has(program)) {
    const [lower = '', upper = '', work = ''] = ['lower', 'upper', 'work'].map((name) =>
      join(base, 'probe', name),
    )
    for (const folder of [lower, upper, work]) mkdirSync(folder, { recursive: true })
    overlays.set(
      program,
      !bubblewrapFailure(program, ['--overlay-src', lower, '--overlay', upper, work, lower]),
    )
  }
  return overlays.get(program) ?? false
}

/** Stand-ins for files of this machine. Java takes the home folder from /etc/passwd, not from HOME. */
export function standIns(base: string, settings: ReadonlyMap<string, string>): Mount[] {
  const [uid, gid] = [process.getuid?.(), process.getgid?.()]
  const files = new Map([
    [
      '/etc/passwd',
      `developer:x:${uid}:${gid}::${SEEN.home}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n`,
    ],
    ['/etc/group', `developer:x:${gid}:\nnogroup:x:65534:\n`],
    ...settings,
  ])
  mkdirSync(join(base, 'etc'), { recursive: true })
  return [...files].map(([at, text], index) => {
    const from = join(base, 'etc', `${index}`)
    writeFileSync(from, text)
    return { kind: 'read', at, from }
  })
}

/** bubblewrap follows links while it still sees the whole machine, so none of an agent's may lie on its way. */
function refuseLinkedMountPoints(mounts: readonly Mount[]): void {
  for (const [index, { at }] of mounts.entries()) {
    const earlier = mounts.slice(0, index)
    if (mountAt(at, earlier)?.kind !== 'write') continue
    const real = (path: string) => onMachine(path, earlier)
    if (followLinks(at, real) === at && linkTarget(real(at) ?? at) === undefined) continue
    throw new Problem(`the sandbox cannot show "${at}": a command has put a link in its place.`)
  }
}

function argsFor(mount: Mount): string[] {
  if (mount.kind === 'mask') return ['--tmpfs', mount.at]
  if (mount.kind === 'link') return ['--symlink', mount.target, mount.at]
  return [mount.kind === 'read' ? '--ro-bind' : '--bind', mount.from, mount.at]
}

/** Everything before the program's name. Nothing of the machine is there unless it is in `mounts` or `caches`. */
export function bubblewrapArgs(
  mounts: readonly Mount[],
  caches: readonly string[],
  network: boolean,
  cwd: string,
) {
  refuseLinkedMountPoints(mounts)
  // A mask or the root would take writes and lose them, so they are refused.
  const sealed = mounts.filter((mount) => mount.kind === 'mask' && mountAt(mount.at, mounts) === mount)
  return [
    ...ISOLATION,
    ...(network ? ['--share-net'] : []),
    ...['--hostname', 'localhost', '--proc', '/proc', '--dev', '/dev', '--symlink', SEEN.tmp, '/var/tmp'],
    // Root may change kernel settings even with no capabilities.
    ...(process.getuid?.() === 0 ? ['--ro-bind', '/proc/sys', '/proc/sys'] : []),
    ...mounts.flatMap(argsFor),
    ...caches,
    ...[...sealed.map(({ at }) => at), '/'].flatMap((at) => ['--remount-ro', at]),
    ...['--chdir', cwd, '--'],
  ]
}
