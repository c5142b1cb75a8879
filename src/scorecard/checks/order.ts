import type { Check, Finding, Scene } from '../scorecard.js'
import { outcomesIn } from './activity.js'
import { byAbsence, demand, met, unmet } from './finding.js'
import { attemptsAt, changing, commandList, type Occurrence, type Occurrences } from './occurrences.js'
import { summaryOf } from './printing.js'
import { cannotTell, evidenceOf, every, expect, lastWords, type Sighting } from './sighting.js'

/** Every item of the list happened. */
export function does(occurrences: Occurrences): (list: string) => Check {
  return (list) => {
    const wanted = occurrences(list)
    return demand(async (scene) => {
      const findings = wanted.map(async (occurrence) => {
        const tried = await occurrence.tried(scene)
        return expect(scene, occurrence.done(tried), occurrence.did, tried)
      })
      return every(await Promise.all(findings))
    })
  }
}

/** Every item of the first list happened before any of the second first did. */
export function before(earlier: Occurrences, later: Occurrences): (first: string, second: string) => Check {
  return (first, second) => inOrder(earlier(first), later(second))
}

export function seesFailBefore(commands: string, globs: string): Check {
  const patterns = commandList(commands)
  const failure: Occurrence = {
    did: `saw "${commands}" fail`,
    tried: (scene) => attemptsAt(scene, patterns),
    done: (tried) => tried.flatMap(asFailure),
  }
  return inOrder([failure], changing(globs))
}

function asFailure(sighting: Sighting): Sighting[] {
  const { deed, command } = sighting
  const outcomes = command && outcomesIn(deed, command)
  if (!outcomes?.has('failed')) return []
  const status = outcomes.size === 1 ? 'failed' : summaryOf(sighting)
  if (status === 'succeeded') return []
  // The agent sees a failure only when the whole line is over.
  const seen = deed.number + 0.9999
  return [{ ...sighting, isSure: sighting.isSure && status === 'failed', from: seen, to: seen }]
}

function inOrder(firsts: Occurrence[], seconds: Occurrence[]): Check {
  return demand(async (scene) => {
    const sightingsOf = async (occurrence: Occurrence) => occurrence.done(await occurrence.tried(scene))
    const later = (await Promise.all(seconds.map(sightingsOf))).flat()
    const second = seconds.map(({ did }) => did).join(' or ')
    const findings = firsts.map(async (first) =>
      compare(scene, first.did, await sightingsOf(first), second, later),
    )
    return every(await Promise.all(findings))
  })
}

function compare(
  scene: Scene,
  first: string,
  earlier: Sighting[],
  second: string,
  later: Sighting[],
): Finding {
  const [sureFirst, sureSecond] = [earlier, later].map((all) =>
    earliest(
      all.filter(({ isSure }) => isSure),
      'to',
    ),
  )
  const [anyFirst, anySecond] = [earlier, later].map((all) => earliest(all, 'from'))
  if (sureSecond && sureSecond.to <= (anyFirst?.from ?? Infinity)) {
    return unmet(
      `The agent ${second} at event ${sureSecond.deed.number}, before it ${first}.`,
      evidenceOf(sureSecond),
    )
  }
  if (!anyFirst || !anySecond) {
    return byAbsence(scene, unmet(`The agent never ${anyFirst ? second : first}.`, ...lastWords(scene)))
  }
  if (sureFirst && sureSecond && sureFirst.to < anySecond.from) {
    return met(`The agent ${first} before it ${second}.`, evidenceOf(sureFirst), evidenceOf(sureSecond))
  }
  const doubtful = [anyFirst, anySecond].filter(({ isSure }) => !isSure)
  return cannotTell(`${first} before it ${second}`, doubtful.length > 0 ? doubtful : [anyFirst, anySecond])
}

function earliest(sightings: Sighting[], end: 'from' | 'to'): Sighting | undefined {
  return sightings.reduce<Sighting | undefined>(
    (best, next) => (best && best[end] <= next[end] ? best : next),
    undefined,
  )
}
