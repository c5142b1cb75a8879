import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { Problem } from '../../input/problem.js'
import type { Env, HarnessName } from '../../options/options.js'
import { findProgram, pathEntries, realPath } from '../../workspace/paths.js'

export type ClientName = Exclude<HarnessName, 'builtin'>

export const CLIENTS = {
  'claude-code': { title: 'Claude Code', program: 'claude', npm: '@anthropic-ai/claude-code' },
  codex: { title: 'Codex', program: 'codex', npm: '@openai/codex' },
} as const

const programs = new Map<string, string>()
const versions = new Map<string, Promise<string | undefined>>()

/** The user's own client, from the PATH, with links followed. Throws a Problem when there is none. */
export function programOf(client: ClientName, env: Env): string {
  const { title, program, npm } = CLIENTS[client]
  const key = `${client}:${env.PATH}`
  const found = programs.get(key) ?? findProgram(program, pathEntries(env))
  if (!found) {
    const what = `${title} is not installed: there is no "${program}" on the PATH.`
    throw new Problem(what, `Install it: npm install --global ${npm}`)
  }
  programs.set(key, found)
  const real = realPath(found) ?? found
  // A version manager's shim tells by the name that it was called by which program is meant.
  return /\/(mise|volta-shim|snap)$/.test(real) ? found : real
}

/** What of this machine the program needs, which may lie in the project. Its platform's build is beside it. */
export function filesOf(program: string): string[] {
  return [/^.*\/node_modules\/@[^/]+(?=\/)/.exec(program)?.[0] ?? program]
}

export function versionOf(client: ClientName, env: Env): Promise<string | undefined> {
  const ask = async () => {
    const options = {
      env: { PATH: env.PATH, HOME: env.HOME },
      timeout: 30_000,
      killSignal: 'SIGKILL',
    } as const
    const { stdout } = await promisify(execFile)(programOf(client, env), ['--version'], options)
    return /\d+\.\d+\.\d\S*/.exec(stdout)?.[0]
  }
  const key = `${client}:${env.PATH}`
  const version = versions.get(key) ?? ask().catch(() => undefined)
  versions.set(key, version)
  return version
}
