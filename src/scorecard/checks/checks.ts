import { Phrasebook } from '../../input/phrasebook.js'
import type { Check } from '../scorecard.js'
import { says, spendsAtMost, takesAtMost } from './conversation.js'

/** Every characteristic that code decides. docs/checks.md is the reference. */
export const CHECKS = new Phrasebook<Check>([
  ['the agent says {string}', says],
  ['the agent takes at most {int} turn(s)', takesAtMost],
  ['the agent spends at most {int} token(s)', spendsAtMost],
])
