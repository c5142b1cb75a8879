import type { CallEvent, ResultEvent, StartEvent, Transcript } from './events.js'

/** A tool call together with its result, and the numbers of both events. */
export interface Call {
  number: number
  call: CallEvent
  resultNumber?: number
  result?: ResultEvent
  outcome: 'attempted' | 'blocked' | 'executed'
  /** The start of the step that made the call. */
  start?: StartEvent
}

export function callsOf(transcript: Transcript): Call[] {
  const calls: Call[] = []
  const open = new Map<string, Call>()
  let start: StartEvent | undefined
  transcript.forEach((event, index) => {
    if (event.type === 'start') start = event
    if (event.type === 'call') {
      const call: Call = { number: index + 1, call: event, outcome: 'attempted', start }
      calls.push(call)
      open.set(event.id, call)
    }
    const answered = event.type === 'result' && open.get(event.id)
    if (answered) Object.assign(answered, { resultNumber: index + 1, result: event, outcome: event.outcome })
  })
  return calls
}

const SUBJECT_FIELDS = ['command', 'file_path', 'skill', 'pattern', 'summary', 'reason', 'description']

/** A call as people would name it, such as `Bash npm test`. */
export function describeCall({ tool, input }: CallEvent): string {
  const subject = SUBJECT_FIELDS.map((field) => input[field]).find((value) => typeof value === 'string')
  return `${tool} ${subject ?? JSON.stringify(input)}`
}
