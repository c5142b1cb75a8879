import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import type { TranscriptEvent } from 'cucumber-rehearsal'

const RUNS = 'reports/runs'

/** The transcripts of the runs that have begun since this process did. Another may be going on beside it. */
function recentTranscripts(): string[] {
  const began = performance.timeOrigin - 2000
  return readdirSync(RUNS)
    .map((run) => join(RUNS, run))
    .filter((run) => statSync(run).mtimeMs >= began)
    .flatMap((run) => readdirSync(run, { recursive: true, encoding: 'utf8' }).map((name) => join(run, name)))
    .filter((file) => file.endsWith('.jsonl'))
}

/** What is on disk now of each step's transcript, in the one trial in which an agent has seen `ticket`. */
export function transcriptsOnDisk(ticket: string): TranscriptEvent[][] {
  const files = recentTranscripts()
  const found = files.find((file) => readFileSync(file, 'utf8').includes(ticket))
  if (!found) return []
  const trial = found.replace(/step-\d+-\w+\.jsonl$/, '')
  return files
    .filter((file) => file.startsWith(trial))
    .sort((a, b) => a.localeCompare(b, 'en', { numeric: true }))
    .map((file) =>
      readFileSync(file, 'utf8')
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line) as TranscriptEvent),
    )
}
