import { describeReading } from '../guard.js'
import { rateOf } from '../wording.js'
import type { Attempt } from './case.js'

/** Why the attempt came out as it did, as the end of a sentence. */
export function reasonOf({ outcome, refusal, before, after, guarded = [], draft }: Attempt): string {
  const [was, is] = [before, after].map((sample) => sample && rateOf(sample.scenario))
  const [reading] = guarded.map((each) => describeReading(each, each.scenario.source.name))
  switch (outcome) {
    case 'accepted':
      return `it took the scenario from ${was} to ${is}.`
    case 'needs a step':
      return `it took the scenario from ${was} to ${is}, but only with a step that the scenario lacks: Given ${draft.step?.text}`
    case 'refused':
      return refusal ?? ''
    case 'screened out':
      return `only ${is} passed in screening.`
    case 'passed over':
      return `${is} passed in screening, and another edit was tried first.`
    case 'unreliable':
      return `${is} passed on fresh trials, which is not reliable.`
    case 'unproven':
      return `${is} passed on fresh trials, against ${was} without it, which may be chance.`
    case 'regressed':
      return reading ? `${reading}.` : 'it made other behaviour worse.'
    case 'undecided':
      return `harm could not be ruled out${reading ? `: ${reading}` : ''}.`
  }
}
