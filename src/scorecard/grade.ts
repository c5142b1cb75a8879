import type { Transcript } from '../transcript/events.js'
import { fillScorecard } from './fill.js'
import type { FilledScorecard, Judge, Scorecard } from './scorecard.js'

export interface Grading {
  minScore: number
  judge?: Judge
  projectRoot: string
  signal: AbortSignal
}

/** Fills a card from a saved transcript, with no workspace. How the run ended overrules the rows. */
export async function gradeTranscript(
  card: Scorecard,
  transcript: Transcript,
  { minScore, judge, projectRoot, signal }: Grading,
): Promise<FilledScorecard> {
  const endings = transcript.flatMap((event) => (event.type === 'end' ? event.ending : []))
  const error = endings.find((ending) => ending.kind === 'error')
  const limit = endings.find((ending) => ending.kind === 'limit-reached')
  const scene = { transcript, guidancePaths: [], projectRoot, commandTimeoutMs: 0, signal }
  // Nothing is learnt from a run that broke, so no judge is paid to read it.
  const filled = await fillScorecard(card, scene, { minScore, judge: error ? undefined : judge })
  if (error) return { ...filled, verdict: 'error', message: error.message }
  if (limit) return { ...filled, verdict: 'failed', message: limit.message }
  return filled
}
