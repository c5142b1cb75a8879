import { join } from 'node:path'
import { FolderWorkspace } from './folder.js'
import type { Workspace } from './workspace.js'

/** Where on this machine a workspace's home and temp folders are, or will be once something needs them. */
export function privateFoldersOf(workspace: Workspace): { base: string; home: string; tmp: string } {
  if (!(workspace instanceof FolderWorkspace))
    throw new TypeError('The workspace is not from createWorkspace.')
  const { base } = workspace
  return { base, home: join(base, 'home'), tmp: join(base, 'tmp') }
}
