import type { Mount } from './mount.js'

const MACOS = [
  '/System',
  '/Library/Developer',
  '/Library/Java',
  '/Library/Frameworks',
  '/Applications/Xcode.app',
]
const ALSO_READ = [...MACOS, '/private/etc', '/private/var/db/timezone', '/private/var/select', '/dev']

const under = (path: string) => `(subpath ${JSON.stringify(path)})`

function rulesFor(mount: Mount): string[] {
  if (mount.kind === 'link') return []
  if (mount.kind === 'mask') return [`(deny file-read-data file-write* ${under(mount.at)})`]
  const place = under(mount.from)
  return [
    `(allow file-read-data ${place})`,
    `(${mount.kind === 'write' ? 'allow' : 'deny'} file-write* ${place})`,
    `(allow network* (local unix-socket ${place}) (remote unix-socket ${place}))`,
  ]
}

/** A profile for macOS's sandbox-exec with the same boundary, but no path remapped. The last matching rule wins. */
export function seatbeltProfile(mounts: readonly Mount[], network: boolean): string {
  const hosts = network ? '*:*' : 'localhost:*'
  return [
    '(version 1)',
    '(allow default)',
    '(deny file-read-data file-write* network* appleevent-send lsopen signal process-info*)',
    '(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.pasteboard.1"))',
    '(allow signal process-info* (target same-sandbox))',
    `(allow file-read-data (literal "/") ${ALSO_READ.map(under).join(' ')})`,
    `(allow file-write* (literal "/dev/null") ${under('/dev/fd')})`,
    `(allow network-bind network-inbound (local ip "${hosts}"))`,
    `(allow network-outbound (remote ip "${hosts}"))`,
    ...(network ? ['(allow network-outbound (literal "/private/var/run/mDNSResponder"))'] : []),
    ...mounts.flatMap(rulesFor),
  ].join('\n')
}
