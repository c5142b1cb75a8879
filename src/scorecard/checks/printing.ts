import { stripVTControlCharacters } from 'node:util'
import { argumentsOf, hasFlag } from '../../shell/arguments.js'
import {
  type Command,
  fileAccessOf,
  innermost,
  programOf,
  type Redirection,
  setOf,
  type Status,
} from '../../shell/command-line.js'
import { hidesCommands } from '../../shell/pattern.js'
import type { Check } from '../scorecard.js'
import { accessesIn } from './accesses.js'
import { type Deed, deedsOf, outcomesIn } from './activity.js'
import { nonEmpty } from './arguments.js'
import { demand, excerpt, met } from './finding.js'
import { attemptsAt, commandList } from './occurrences.js'
import { evidenceOf, expect, happened, type Sighting, sightingAt } from './sighting.js'

/** Programs that print nothing of their own when all goes well. */
const SILENT = setOf('cd mkdir cp mv rm touch chmod sleep true false : export set source . exit test [')

/** The lines with which test runners sum up a run that failed, and one that passed. */
const FAILED =
  /^([#ℹ] fail [1-9]| *Test(s| Files| Suites):? +[1-9]\d* failed|(=+ )?(\d+ \w+, )*[1-9]\d* (failed|errors?)\b.* in \d| +[1-9]\d* failing$|FAILED \(|FAIL\b|test result: FAILED|(\[\w+\] )?BUILD FAIL|\d+ examples?, [1-9])/m
const PASSED =
  /^([#ℹ] fail 0$| *Tests:? +\d+ passed|(=+ )?\d+ passed\b.* in \d|OK$|test result: ok|(\[\w+\] )?BUILD SUCCESS)/m
const TROUBLE = /(?<!\b0 )(fail|error)(?!\w*:? 0\b)/i

export function seesPrint(list: string, text: string): Check {
  const patterns = commandList(list)
  nonEmpty(text, 'text')
  const did = `saw "${list}" print "${text}"`
  return demand(async (scene) => {
    const ran = happened(await attemptsAt(scene, patterns))
    const shown = [...ran, ...readingsOfOutput(ran, await deedsOf(scene.transcript))]
    const own = new Set(
      shown.filter(({ command }) => !command || !hidesCommands(command)).map(({ command }) => command),
    )
    const printed = shown
      .filter((sighting) => outputOf(sighting).includes(text))
      .map((sighting) => ({
        ...sighting,
        isSure: own.has(sighting.command) && !hasRival(sighting, own, text),
      }))
    const sure = printed.find(({ isSure }) => isSure)
    if (!sure) return expect(scene, printed, did, ran)
    const quote = excerpt(outputOf(sure), outputOf(sure).indexOf(text))
    return met(`The agent ${did}.`, { ...evidenceOf(sure), event: sure.deed.resultNumber, quote })
  })
}

/** How a test run went by the summary that it printed, for lines such as `npm test | tail` that hide its exit code. */
export function summaryOf(run: Sighting): Status | undefined {
  const output = outputOf(run)
  const failure = FAILED.exec(output)?.[0]
  const said = failure ?? (TROUBLE.test(output) ? undefined : PASSED.exec(output)?.[0])
  const own = new Set([run, ...readingsOfOutput([run], [run.deed])].map(({ command }) => command))
  if (!said || !run.isSure || hasRival(run, own, said)) return undefined
  return failure ? 'failed' : 'succeeded'
}

function outputOf({ deed }: Sighting): string {
  return stripVTControlCharacters(deed.result?.output ?? '')
}

/** The later reads of a file that holds nothing but what these runs printed, as in `npm test > log; tail log`. */
function readingsOfOutput(runs: Sighting[], deeds: Deed[]): Sighting[] {
  const own = new Set(runs.filter(({ isSure }) => isSure).map(({ command }) => command))
  const logs = new Set<string>()
  const found: Sighting[] = []
  for (const deed of deeds) {
    for (const { kind, path, isMerelyNamed, index = -1 } of accessesIn(deed)) {
      if (!path || isMerelyNamed) continue
      const command = deed.line?.commands[index]
      if (kind === 'reads' && logs.has(path)) found.push(sightingAt(deed, command && index, path, true))
      const replaces =
        own.has(command) && !command?.redirections.some(({ operator }) => operator.endsWith('>>'))
      if (kind === 'writes') logs[replaces ? 'add' : 'delete'](path)
    }
  }
  return happened(found)
}

/** Whether another command of the line may have printed the text. */
function hasRival({ deed }: Sighting, own: Set<Command | undefined>, text: string): boolean {
  const relays = (command?: Command): boolean =>
    !!command && (own.has(command) || relays(command.upstream) || relays(command.startedBy))
  const { commands = [] } = deed.line ?? {}
  const starters = new Set(commands.map(({ startedBy }) => startedBy))
  return commands.some((command) => {
    const words = innermost(command)
    const program = programOf(words) ?? ''
    if (own.has(command) || (starters.has(command) && !command.isUnreadable)) return false
    if (command.isUnreadable) return true
    if (words.length === 0 || SILENT.has(program) || printsNothing(command)) return false
    const said = words
      .slice(1)
      .map((word) => word.text)
      .join(' ')
    const isEcho =
      /^(echo|printf)$/.test(program) &&
      !words.some(({ shape, text }) => shape && !/^[^$`]*\$\?[^$`]*$/.test(text))
    const mayPrint = isEcho
      ? said.includes(text)
      : !relays(command) || (/^(sed|awk|perl)$/.test(program) && said.includes(text))
    const outcomes = mayPrint && outcomesIn(deed, command)
    return outcomes && (outcomes.size > 1 || !outcomes.has('skipped'))
  })
}

function printsNothing(command: Command): boolean {
  const words = innermost(command)
  if (programOf(words) === 'sed' && hasFlag(argumentsOf(words).flags, '-i', '--in-place')) return true
  const isToFile = (one: Redirection) => (one.descriptor ?? 1) === 1 && fileAccessOf(one) === 'writes'
  return /^(cat|echo|printf)$/.test(programOf(words) ?? '') && command.redirections.some(isToFile)
}
