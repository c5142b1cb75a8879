import { STATUS_FILE } from '../coverage/status.js'

export const JOURNAL = 'JOURNAL.md'
export const INDEX = 'JOURNAL_INDEX.md'
export const LEARNINGS = 'LEARNINGS.md'
export const PLAN = 'PLAN.md'

/** The files that only the runner commits. */
export const RECORDS = [STATUS_FILE, JOURNAL, INDEX, LEARNINGS]
