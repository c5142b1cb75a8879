import { onTestFinished } from 'vitest'
import { createWorkspace } from '../../src/workspace/create.js'
import { Sources } from '../../src/workspace/sources.js'
import { folderWith } from '../support/folders.js'
import { scrubbedEnv } from '../support/tools.js'

/** A project with these files, on a machine whose home folder is empty unless `env` names another. */
export function siteWith(files = {}, { env, sandbox, projectRoot = folderWith(files) } = {}) {
  return {
    projectRoot,
    sandbox: sandbox === 'off' ? 'off' : { network: false, env: [], writable: [], ...sandbox },
    env: scrubbedEnv({ HOME: folderWith(), ...env }),
  }
}

export function workspaceOn(site = siteWith()) {
  const workspace = createWorkspace(site)
  onTestFinished(() => workspace.remove())
  return workspace
}

export function sourcesOn(site) {
  const sources = new Sources(site)
  onTestFinished(() => sources.close())
  return sources
}

/** A workspace that holds a fixture of these files. */
export async function workspaceWith(files, options) {
  const inFixture = Object.entries(files).map(([name, content]) => [`fixtures/app/${name}`, content])
  const site = siteWith(Object.fromEntries(inFixture), options)
  const workspace = workspaceOn(site)
  await sourcesOn(site).addFixture(workspace, { name: 'app' })
  return workspace
}

/** The output of a command that must succeed. */
export async function outputOf(workspace, command, options) {
  const { exitCode, output } = await workspace.run(command, options)
  if (exitCode !== 0) throw new Error(`"${command}" exited with ${exitCode}:\n${output}`)
  return output.trimEnd()
}
