// The constructs that decide whether, how often and in which shell their parts run.
import type * as Bash from 'unbash'
import {
  ANY_STATUS,
  catching,
  type Flow,
  perhaps,
  sequence,
  SUCCEEDS,
  unknownWord,
  type Word,
} from './command-line.js'
import type { Node, Reader } from './reader.js'
import { copyOf, inSubshell, merge, setParameters, type Setting } from './state.js'
import { expand } from './words.js'

const MOST_ROUNDS = 32

export function subshell(node: Node, setting: Setting, reader: Reader): Flow {
  return catching('exit', reader.walk(node, inSubshell(setting)))
}

/** Reads something that may not run, and forgets what it would change in the shell. */
export function uncertainly(setting: Setting, read: () => Flow): Flow {
  const before = copyOf(setting.shell)
  const flow = read()
  merge(setting.shell, before)
  return flow
}

export function callFunction(name: string, args: Word[], setting: Setting, reader: Reader): Flow | undefined {
  const { shell } = setting
  const definition = shell.functions.get(name)
  if (!definition) return undefined
  const before = copyOf(shell)
  setParameters(shell, args)
  const body = reader.walk(definition.node.body, { ...setting, source: definition.source })
  // Its variables may be local, but a change of folder lasts.
  merge(shell, { ...shell, variables: before.variables })
  setParameters(shell, before.variables.get('@'))
  return catching('return', body)
}

export function andOr({ commands, operators }: Bash.AndOr, setting: Setting, reader: Reader): Flow {
  const { shell } = setting
  const steps: Flow[] = []
  let stops: Setting['shell'][] = []
  const mergeStops = () => {
    for (const stop of stops) merge(shell, stop)
    stops = []
  }
  for (const [index, node] of commands.entries()) {
    const operator = operators[index - 1]
    if (operator !== operators[index - 2]) mergeStops()
    if (operator) stops.push(copyOf(shell))
    const flow = reader.walk(node, { ...setting, isTested: setting.isTested || index < operators.length })
    // A branch with an empty test goes by the status before it.
    steps.push(
      operator
        ? { kind: 'branch', test: sequence(), [operator === '&&' ? 'succeeded' : 'failed']: flow }
        : flow,
    )
  }
  mergeStops()
  return { kind: 'sequence', items: steps }
}

export function pipeline(
  { commands, operators, prefixes }: Bash.Pipeline,
  outer: Setting,
  reader: Reader,
): Flow {
  const negations = prefixes.filter(({ type }) => type === 'Negation').length
  const setting = { ...outer, isTested: outer.isTested || negations > 0 }
  const items = commands.map((node, index) => {
    if (commands.length === 1) return reader.walk(node, setting)
    const stage: Partial<Setting> =
      index === 0 ? {} : { upstream: reader.commands.at(-1), input: unknownWord('') }
    if (index < operators.length) stage.isPiped = true
    if (operators[index] === '|&') stage.isMuted = true
    return subshell(node, { ...setting, ...stage }, reader)
  })
  const flow: Flow = { kind: outer.shell.pipefail ? 'pipefail' : 'sequence', items }
  return negations % 2 === 1 ? { kind: 'not', body: flow } : flow
}

export function conditional(
  arms: (Bash.If | Bash.Elif)[],
  otherwise: Node | undefined,
  setting: Setting,
  reader: Reader,
): Flow {
  const [arm, ...rest] = arms
  if (!arm) return otherwise ? reader.walk(otherwise, setting) : SUCCEEDS
  const test = reader.walk(arm.clause, { ...setting, isTested: true })
  const taken = { ...setting, shell: copyOf(setting.shell) }
  const succeeded = reader.walk(arm.then, taken)
  const failed = conditional(rest, otherwise, setting, reader)
  for (const name of taken.shell.functions.keys()) {
    if (!setting.shell.functions.has(name)) setting.shell.functions.set(name, undefined)
  }
  merge(setting.shell, taken.shell)
  return { kind: 'branch', test, succeeded, failed }
}

export function forLoop(node: Bash.For, setting: Setting, reader: Reader): Flow {
  const flows: Flow[] = []
  const expander = reader.expander(setting, flows)
  const items = node.wordlist?.flatMap((word) => expand(word, expander)) ??
    expander.variable('@') ?? [unknownWord('$@')]
  const round = (item: Word, inner: Setting) => {
    inner.shell.variables.set(node.name.value, [item])
    return catching('continue', reader.walk(node.body, inner))
  }
  const rounds = (items.length > MOST_ROUNDS ? [unknownWord(node.name.text)] : items).map((item) => {
    if (item.shape) return loop(setting, (inner) => perhaps(round(item, inner)))
    return item.glob ? loop(setting, (inner) => round(item, inner)) : round(item, setting)
  })
  return sequence(...flows, SUCCEEDS, catching('break', sequence(...rounds)))
}

/** A loop whose rounds cannot be counted is read once, knowing no variable, since a round may change any. */
export function loop(setting: Setting, read: (inner: Setting) => Flow): Flow {
  setting.shell.variables.clear()
  const round = uncertainly(setting, () => read({ ...setting, isLooped: true }))
  return sequence(catching('break', catching('continue', round)), ANY_STATUS)
}
