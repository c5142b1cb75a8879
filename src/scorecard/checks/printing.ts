import { stripVTControlCharacters } from 'node:util'
import { type Command, innermost, programOf, setOf } from '../../shell/command-line.js'
import { hidesCommands } from '../../shell/pattern.js'
import type { Check } from '../scorecard.js'
import { outcomesIn } from './activity.js'
import { nonEmpty } from './arguments.js'
import { demand, excerpt, met } from './finding.js'
import { attemptsAt, commandList } from './occurrences.js'
import { evidenceOf, expect, happened, type Sighting } from './sighting.js'

/** Programs that print nothing of their own when all goes well. */
const SILENT = setOf('cd mkdir cp mv rm touch chmod sleep true false : export set source . exit test [')

export function seesPrint(list: string, text: string): Check {
  const patterns = commandList(list)
  nonEmpty(text, 'text')
  const did = `saw "${list}" print "${text}"`
  return demand(async (scene) => {
    const ran = happened(await attemptsAt(scene, patterns))
    const own = new Set(
      ran.filter(({ command }) => command && !hidesCommands(command)).map(({ command }) => command),
    )
    const outputOf = ({ deed }: Sighting) => stripVTControlCharacters(deed.run?.output ?? '')
    const printed = ran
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
    if (words.length === 0 || SILENT.has(program)) return false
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
