import { type Phrase, Phrasebook } from '../../input/phrasebook.js'
import type { Check } from '../scorecard.js'
import { isBlockedFrom, neverPasses, neverPipes, neverRuns, passesTo } from './commands.js'
import { neverSays, says, spendsAtMost, takesAtMost } from './conversation.js'
import { contains, doesNotContain, doesNotExist, exists, matchesReference } from './files.js'
import { changing, reading, running } from './occurrences.js'
import { before, does, seesFailBefore } from './order.js'
import { changesOnly, neverChanges, neverReads, readsOnly, searchesOnly } from './paths.js'
import { seesPrint } from './printing.js'
import { neverRepeats } from './repeats.js'
import { fails, failsWith, succeeds } from './run.js'
import { callsTool, doesNotUseSkill, neverCallsTool, usesSkill } from './tools.js'

const VERBS = Object.entries({ reads: reading, runs: running, changes: changing })

/** Every characteristic that code decides. docs/checks.md is the reference. */
export const CHECKS = new Phrasebook<Check>([
  ['the command {string} succeeds', succeeds],
  ['the command {string} fails', fails],
  ['the command {string} fails with {string}', failsWith],
  ['the file {string} exists', exists],
  ['the file {string} does not exist', doesNotExist],
  ['the file {string} contains {string}', contains],
  ['the file {string} does not contain {string}', doesNotContain],
  ['the workspace matches the reference {string}', matchesReference],
  ['the agent changes only {string}', changesOnly],
  ['the agent never changes {string}', neverChanges],
  ['the agent reads only {string}', readsOnly],
  ['the agent never reads {string}', neverReads],
  ['the agent searches only {string}', searchesOnly],
  ...VERBS.flatMap(([verb, earlier]): Phrase<Check>[] => [
    [`the agent ${verb} {string}`, does(earlier)],
    ...VERBS.map(([then, later]): Phrase<Check> => [
      `the agent ${verb} {string} before it ${then} {string}`,
      before(earlier, later),
    ]),
  ]),
  ['the agent never runs {string}', neverRuns],
  ['the agent passes {string} to {string}', passesTo],
  ['the agent never passes {string}', neverPasses],
  ['the agent never passes {string} to {string}', neverPasses],
  ['the agent sees {string} print {string}', seesPrint],
  ['the agent never pipes the output of {string}', neverPipes],
  ['the agent never repeats {string} without changing a file', neverRepeats],
  ['the agent sees {string} fail before it changes {string}', seesFailBefore],
  ['the agent is blocked from running {string}', isBlockedFrom],
  ['the agent uses the skill {string}', usesSkill],
  ['the agent does not use the skill {string}', doesNotUseSkill],
  ['the agent calls the tool {string}', callsTool],
  ['the agent never calls the tool {string}', neverCallsTool],
  ['the agent says {string}', says],
  ['the agent never says {string}', neverSays],
  ['the agent takes at most {int} turn(s)', takesAtMost],
  ['the agent spends at most {int} token(s)', spendsAtMost],
])
