import type { Transcript } from './events.js'

/** The paths of the instruction files that the agent loaded. */
export function instructionsIn(transcript: Transcript): string[] {
  return transcript.flatMap((event) =>
    event.type === 'guidance' && event.kind === 'instructions' ? event.name : [],
  )
}
