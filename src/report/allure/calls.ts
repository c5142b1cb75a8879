import { oneLine } from '../../input/escape.js'
import { plural } from '../../input/text.js'
import { describeCall, type Call } from '../../transcript/calls.js'
import { parametersOf, timesOf, type AllureStep } from './model.js'

/** Of a longer step, this many calls are shown at each end. A call that a row cites is shown under the row. */
const CALLS_AT_EACH_END = 100

function outcomeOf({ result }: Call): string {
  if (!result) return ' (no result)'
  if (result.outcome === 'blocked') return ' (blocked)'
  if (result.exitCode) return ` (exit code ${result.exitCode})`
  return result.isError ? ' (error)' : ''
}

/** A command that fails is often the point, as in a red test, so only a row makes a call a failure. */
export function callStep(made: Call): AllureStep {
  const { call, result, number } = made
  const input = Object.entries(call.input)
    .slice(0, 20)
    .map(
      ([name, value]) =>
        [oneLine(name, 80), typeof value === 'string' ? value : JSON.stringify(value)] as const,
    )
  return {
    name: `event ${number}: ${oneLine(describeCall(call))}${outcomeOf(made)}`,
    status: made.outcome === 'executed' ? 'passed' : 'skipped',
    ...timesOf(call.at, (result?.at ?? 0) - (call.at ?? 0)),
    parameters: [
      ...parametersOf(Object.fromEntries(input)),
      ...parametersOf({ output: result?.output, changed: result?.changed?.join(', ') }),
    ],
  }
}

/** A subagent's calls go under the call that started it. */
function nested(calls: readonly Call[]): AllureStep[] {
  const steps: AllureStep[] = []
  const byId = new Map<string | undefined, AllureStep>()
  for (const made of calls) {
    const parent = byId.get(made.call.parent)
    const step = callStep(made)
    if (parent) (parent.steps ??= []).push(step)
    else steps.push(made.call.parent ? { ...step, name: `Subagent, ${step.name}` } : step)
    byId.set(made.call.id, step)
  }
  return steps
}

export function callSteps(calls: readonly Call[], markdown: string): AllureStep[] {
  const hidden = calls.length - 2 * CALLS_AT_EACH_END
  if (hidden <= 0) return nested(calls)
  return [
    ...nested(calls.slice(0, CALLS_AT_EACH_END)),
    { name: `… ${plural(hidden, 'more call')}, in ${oneLine(markdown, 400)}`, status: 'skipped' },
    ...nested(calls.slice(-CALLS_AT_EACH_END)),
  ]
}
