const OFFLINE =
  /Could not resolve host|Temporary failure in name resolution|Network is unreachable|\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH|ENOTCACHED)\b|UnknownHostException|Unknown host|Could not transfer artifact|dial (tcp|udp)|--offline was specified|offline mode|network was disabled|No matching distribution found/i
const READ_ONLY = /Read-only file system|\bEROFS\b/i
const NO_LOGIN = /\bE40[17]\b|\b40[17]\b.{0,80}(Unauthorized|Proxy Authentication)/

interface Circumstances {
  network: boolean
  /** Whether a path exists on this machine but not for commands. */
  isHidden: (path: string) => boolean
}

/** What to tell the user when a failed command's output looks like the sandbox's doing. */
export function sandboxNote(output: string, { network, isHidden }: Circumstances): string | undefined {
  if (READ_ONLY.test(output)) {
    return 'The sandbox lets commands write only in the workspace, /tmp and their home. The option sandbox.writable adds paths.'
  }
  if (!network && OFFLINE.test(output)) {
    return 'The sandbox has no network. Install dependencies with "prepared by", or set the option sandbox.network.'
  }
  if (network && NO_LOGIN.test(output)) {
    return 'The sandbox withholds credentials for registries and proxies. The option sandbox.env passes variables in.'
  }
  const missing = output.slice(-8192).match(/^.*(No such file or directory|ENOENT).*$/gm) ?? []
  const hidden = missing.flatMap((line) => line.match(/(?<![\w.~/])\/[^\s'"`:,)]+/g) ?? []).find(isHidden)
  return (
    hidden && `The sandbox does not show ${hidden}. Put it in the fixture, or in the option sandbox.writable.`
  )
}
