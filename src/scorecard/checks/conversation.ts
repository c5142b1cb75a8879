import { plural } from '../../input/text.js'
import type { Transcript } from '../../transcript/events.js'
import { totalTokens } from '../../transcript/spending.js'
import { literal } from '../literal.js'
import type { Check, Evidence } from '../scorecard.js'
import { nonEmpty } from './arguments.js'
import { bound, byAbsence, demand, excerpt, met, unmet, unscored } from './finding.js'
import { lastWords } from './sighting.js'

/** Where the agent said the text. Letter case and line breaks are not held against it. */
function saying(text: string): (transcript: Transcript) => Evidence | undefined {
  const source = literal(nonEmpty(text, 'text').trim())
  const pattern = new RegExp(source.replace(/\s+/g, '\\s+').replace(/['’]/g, "['’]"), 'iu')
  return (transcript) => {
    for (const [index, event] of transcript.entries()) {
      const isLast = event.type === 'end' && event.ending.kind === 'finished' ? event.ending.text : ''
      const said = event.type === 'text' ? event.text : isLast
      const at = said.search(pattern)
      if (at >= 0) return { event: index + 1, quote: excerpt(said, at) }
    }
    return undefined
  }
}

export function says(text: string): Check {
  const find = saying(text)
  return demand((scene) => {
    const found = find(scene.transcript)
    if (found) return met(`The agent said "${text}".`, found)
    return byAbsence(scene, unmet(`The agent never said "${text}".`, ...lastWords(scene)))
  })
}

export function neverSays(text: string): Check {
  const find = saying(text)
  return bound((scene) => {
    const found = find(scene.transcript)
    return found
      ? unmet(`The agent said "${text}".`, found)
      : byAbsence(scene, met(`The agent never said "${text}".`))
  })
}

export function takesAtMost(limit: number): Check {
  return bound((scene) => {
    const turns = scene.transcript.flatMap(({ type }, index) => (type === 'turn' ? [index + 1] : []))
    const reason = `The agent took ${plural(turns.length, 'turn')}, and the limit is ${limit}.`
    if (turns.length > limit) return unmet(reason, { event: turns[limit], quote: `turn ${limit + 1}` })
    return byAbsence(scene, turns.length > 0 ? met(reason) : unscored('The record does not count turns.'))
  })
}

export function spendsAtMost(limit: number): Check {
  return bound((scene) => {
    let tokens = 0
    let over: Evidence | undefined
    // A usage event accounts for the turns before it in its step.
    let [isCounted, isPending, hasGap] = [false, false, false]
    for (const [index, event] of scene.transcript.entries()) {
      if (event.type === 'start') hasGap ||= isPending
      if (event.type !== 'turn' && event.type !== 'usage') continue
      isPending = event.type === 'turn' && (isPending || !event.usage)
      if (!event.usage) continue
      isCounted = true
      tokens += totalTokens(event.usage)
      if (tokens > limit) over ??= { event: index + 1, quote: `${plural(tokens, 'token')} so far` }
    }
    const reason = `The agent spent ${plural(tokens, 'token')}, and the limit is ${limit.toLocaleString('en')}.`
    if (over) return unmet(reason, over)
    const isKnown = isCounted && !isPending && !hasGap
    return byAbsence(
      scene,
      isKnown ? met(reason) : unscored('The record does not give the tokens of every turn.'),
    )
  })
}
