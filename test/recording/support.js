import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { writeFiles } from '../support/folders.js'
import { inRoles, projectWith, serverWith } from '../support/project.js'

export const REPLAY = { REHEARSAL_RECORDINGS: 'replay' }

export const feature = (...scenarios) => `Feature: Recordings\n\n${scenarios.join('\n\n')}\n`
export const scenario = (title, ...steps) => [`  Scenario: ${title}`, ...steps].join('\n    ')
export const call = (tool, input) => ({ calls: [{ tool, input }] })
export const bash = (command) => call('Bash', { command })

/** Plays the replies in turn, and then stops. */
export const replying =
  (...replies) =>
  ({ turn }) =>
    replies[turn] ?? { say: 'Done.' }

export function recordingsIn(folder) {
  try {
    const entries = readdirSync(folder, { recursive: true, withFileTypes: true })
    return entries.flatMap((entry) => (entry.isFile() ? join(entry.parentPath, entry.name) : [])).sort()
  } catch {
    return []
  }
}

/** The sources of the steps in which a model had a part. */
export const sourcesOf = (trial) =>
  trial.steps.map(({ source }) => source).filter((source) => source !== 'code')

/** A project and its scripted server. Each `run` is a real cucumber-js, and counts the model calls that it made. */
export async function suiteWith(files, handler = inRoles(), options = {}) {
  const server = await serverWith(handler)
  const project = projectWith(files, options)
  const recordings = () => recordingsIn(join(project.folder, 'recordings'))
  async function run(env = server.env, args = []) {
    const before = server.requests.length
    const ran = await project.cucumber(args, env)
    const requests = server.requests.slice(before)
    const trials = ran.results.scenarios.flatMap(({ trials }) => trials)
    return { ...ran, requests, calls: requests.length, sources: trials.map(sourcesOf) }
  }
  return {
    server,
    project,
    run,
    recordings,
    replay: (args) => run(REPLAY, args),
    text: () =>
      recordings()
        .map((file) => readFileSync(file, 'utf8'))
        .join(''),
    write: (more) => writeFiles(project.folder, more),
    edit: (path, from, to) => writeFileSync(join(project.folder, path), project.read(path).replace(from, to)),
  }
}
