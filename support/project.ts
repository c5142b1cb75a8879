import { execFile } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { ScenarioResult } from 'cucumber-rehearsal'

const { resolve } = createRequire(import.meta.url)

export interface ProjectRun {
  exitCode: number | null
  scenarios: ScenarioResult[]
}

/** Runs the real cucumber-js on the features in `folder`: scripted, and with none of this run's keys or options. */
export async function runProject(folder: string): Promise<ProjectRun> {
  const rehearsal = JSON.stringify(pathToFileURL(resolve('cucumber-rehearsal')))
  const config = `import { rehearsal } from ${rehearsal}\nexport default rehearsal({ provider: 'script' })\n`
  writeFileSync(join(folder, 'cucumber.mjs'), config)
  const cucumber = join(dirname(resolve('@cucumber/cucumber/package.json')), 'bin/cucumber.js')
  const { PATH, HOME, TMPDIR } = process.env

  const { exitCode, output } = await new Promise<{ exitCode: number | null; output: string }>((ended) => {
    const child = execFile(
      process.execPath,
      [cucumber],
      { cwd: folder, env: { PATH, HOME, TMPDIR } },
      (_, out, err) => ended({ exitCode: child.exitCode, output: out + err }),
    )
  })
  try {
    const results = readFileSync(join(folder, 'reports/results.json'), 'utf8')
    return { exitCode, scenarios: (JSON.parse(results) as Pick<ProjectRun, 'scenarios'>).scenarios }
  } catch (cause) {
    throw new Error(`cucumber-js left no results. It said:\n${output}`, { cause })
  }
}
