export type { Transcript, TranscriptEvent } from './transcript/events.js'
