import { appendFileSync, closeSync, openSync, writeFileSync } from 'node:fs'
import type { TranscriptEvent, TranscriptSink } from './events.js'
import { toMarkdown } from './markdown.js'

/**
 * Writes one step's events to `<stem>.jsonl` as they happen, so that a killed run keeps them,
 * and to `<stem>.md` when the step ends. `redact` sees each event as JSON before anyone else does.
 */
export class Transcriber implements TranscriptSink {
  readonly events: TranscriptEvent[] = []
  readonly path: string
  private readonly file: number

  constructor(
    private readonly stem: string,
    private readonly redact: (text: string) => string,
  ) {
    this.path = `${stem}.jsonl`
    this.file = openSync(this.path, 'w')
  }

  record(event: TranscriptEvent): void {
    const timed = { ...event, at: event.at ?? Date.now() }
    const line = JSON.stringify(timed)
    const redacted = this.redact(line)
    this.events.push(redacted === line ? timed : (JSON.parse(redacted) as TranscriptEvent))
    appendFileSync(this.file, `${redacted}\n`)
  }

  close(): void {
    closeSync(this.file)
    writeFileSync(`${this.stem}.md`, toMarkdown(this.events))
  }
}
