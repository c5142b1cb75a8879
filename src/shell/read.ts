import type * as Bash from 'unbash'
import {
  ANY_STATUS,
  catching,
  type CommandLine,
  type Flow,
  perhaps,
  sequence,
  SUCCEEDS,
  unknownWord,
  type Word,
} from './command-line.js'
import { Reader, type Surroundings } from './reader.js'
import { readRedirections, redirected } from './redirections.js'
import { readSimple } from './simple.js'
import { copyOf, inSubshell, merge, newShell, setParameters, type Setting } from './state.js'
import { expand, substituteWithin } from './words.js'

type Node = Bash.ParsedScript | Bash.CompoundList | Bash.Statement | Bash.AndOr | Bash.PipelineNode

const MOST_ROUNDS = 32
const MOST_ARMS = 100

/**
 * What a line of bash may run, without running it. It never throws: whatever is malformed or past a limit is
 * `unreadable`. This module loads the parser, so import it on first use.
 */
export function readCommandLine(source: string, surroundings: Surroundings = {}): CommandLine {
  const reader = new Reader(source, surroundings, walk)
  const place = { isPiped: false, isMuted: false, isLooped: false, isSubshell: false, isTested: false }
  const setting = { ...place, shell: newShell(surroundings.cwd), source, depth: 0 }
  let flow: Flow
  try {
    flow = reader.line(source, setting)
  } catch (error) {
    if (!(error instanceof RangeError)) throw error
    flow = reader.skip(setting)
  }
  return { commands: reader.commands, unreadable: reader.unreadable, flow }
}

function walk(node: Node, outer: Setting, reader: Reader): Flow {
  if (!reader.allows(outer)) return reader.skip(outer)
  const setting = { ...outer, depth: outer.depth + 1 }
  const isFatal = setting.shell.errexit && !setting.isTested && stopsErrexit(node)
  const flow = flowOf(node, setting, reader)
  return isFatal ? { kind: 'branch', test: flow, failed: { kind: 'jump', jump: 'exit' } } : flow
}

function stopsErrexit(node: Node): boolean {
  if (node.type === 'Pipeline') return !node.prefixes.some(({ type }) => type === 'Negation')
  return ['Command', 'Subshell', 'TestCommand', 'ArithmeticCommand'].includes(node.type)
}

function flowOf(node: Node, setting: Setting, reader: Reader): Flow {
  const flows: Flow[] = []
  switch (node.type) {
    case 'Script':
    case 'CompoundList':
      return { kind: 'sequence', items: node.commands.map((statement) => walk(statement, setting, reader)) }
    case 'Statement':
      if (!node.background) return walk(node.command, setting, reader)
      return sequence(subshell(node.command, setting, reader), SUCCEEDS)
    case 'Coproc':
      return sequence(subshell(node.body, setting, reader), SUCCEEDS)
    case 'Subshell':
      return subshell(node.body, setting, reader)
    case 'BraceGroup':
      return walk(node.body, setting, reader)
    case 'Command':
      return readSimple(node, setting, reader, (name, args, inner) => call(name, args, inner, reader))
    case 'Function':
      setting.shell.functions.set(node.name.value, { node, source: setting.source })
      return SUCCEEDS
    case 'Redirected': {
      const redirections = readRedirections(node.redirects, reader.expander(setting, flows))
      const source = setting.source.slice(node.command.end, node.end).trim()
      const command = reader.add(source, setting, { redirections })
      return sequence(
        ...flows,
        { kind: 'command', command },
        walk(node.command, redirected(setting, redirections), reader),
      )
    }
    case 'AndOr':
      return andOr(node, setting, reader)
    case 'Pipeline':
      return pipeline(node, setting, reader)
    case 'If':
      if (node.elif.length > MOST_ARMS) return reader.skip(setting)
      return conditional([node, ...node.elif], node.else, setting, reader)
    case 'For':
      return forLoop(node, setting, reader)
    case 'While':
      return loop(setting, (inner) => {
        const test = walk(node.clause, { ...inner, isTested: true }, reader)
        return {
          kind: 'branch',
          test,
          [node.kind === 'while' ? 'succeeded' : 'failed']: walk(node.body, inner, reader),
        }
      })
    case 'Select':
    case 'ArithmeticFor': {
      const heads = node.type === 'Select' ? (node.wordlist ?? []) : [node.initialize, node.test, node.update]
      for (const head of heads) if (head) substituteWithin(head, reader.expander(setting, flows), 'perhaps')
      return sequence(
        ...flows,
        loop(setting, (inner) => perhaps(walk(node.body, inner, reader))),
      )
    }
    case 'Case':
      substituteWithin(node.word, reader.expander(setting, flows))
      for (const { pattern, body } of node.items) {
        for (const word of pattern) substituteWithin(word, reader.expander(setting, flows), 'perhaps')
        flows.push(perhaps(uncertainly(setting, () => walk(body, setting, reader))))
      }
      return sequence(...flows, ANY_STATUS)
    case 'TestCommand':
    case 'ArithmeticCommand':
      substituteWithin(node, reader.expander(setting, flows), 'perhaps')
      if (node.type === 'ArithmeticCommand') setting.shell.variables.clear()
      return sequence(...flows, ANY_STATUS)
  }
}

function subshell(node: Node, setting: Setting, reader: Reader): Flow {
  return catching('exit', walk(node, inSubshell(setting), reader))
}

/** Reads something that may not run, and forgets what it would change in the shell. */
function uncertainly(setting: Setting, read: () => Flow): Flow {
  const before = copyOf(setting.shell)
  const flow = read()
  merge(setting.shell, before)
  return flow
}

function call(name: string, args: Word[], setting: Setting, reader: Reader): Flow | undefined {
  const { shell } = setting
  const definition = shell.functions.get(name)
  if (!definition) return undefined
  const before = copyOf(shell)
  setParameters(shell, args)
  const body = walk(definition.node.body, { ...setting, source: definition.source }, reader)
  // Its variables may be local, but a change of folder lasts.
  merge(shell, { ...shell, variables: before.variables })
  setParameters(shell, before.variables.get('@'))
  return catching('return', body)
}

function andOr({ commands, operators }: Bash.AndOr, setting: Setting, reader: Reader): Flow {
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
    const flow = walk(node, { ...setting, isTested: setting.isTested || index < operators.length }, reader)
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

function pipeline({ commands, operators, prefixes }: Bash.Pipeline, outer: Setting, reader: Reader): Flow {
  const negations = prefixes.filter(({ type }) => type === 'Negation').length
  const setting = { ...outer, isTested: outer.isTested || negations > 0 }
  const items = commands.map((node, index) => {
    if (commands.length === 1) return walk(node, setting, reader)
    const stage: Partial<Setting> =
      index === 0 ? {} : { upstream: reader.commands.at(-1), input: unknownWord('') }
    if (index < operators.length) stage.isPiped = true
    if (operators[index] === '|&') stage.isMuted = true
    return subshell(node, { ...setting, ...stage }, reader)
  })
  const flow: Flow = { kind: outer.shell.pipefail ? 'pipefail' : 'sequence', items }
  return negations % 2 === 1 ? { kind: 'not', body: flow } : flow
}

function conditional(
  arms: (Bash.If | Bash.Elif)[],
  otherwise: Node | undefined,
  setting: Setting,
  reader: Reader,
): Flow {
  const [arm, ...rest] = arms
  if (!arm) return otherwise ? walk(otherwise, setting, reader) : SUCCEEDS
  const test = walk(arm.clause, { ...setting, isTested: true }, reader)
  const taken = { ...setting, shell: copyOf(setting.shell) }
  const succeeded = walk(arm.then, taken, reader)
  const failed = conditional(rest, otherwise, setting, reader)
  for (const name of taken.shell.functions.keys()) {
    if (!setting.shell.functions.has(name)) setting.shell.functions.set(name, undefined)
  }
  merge(setting.shell, taken.shell)
  return { kind: 'branch', test, succeeded, failed }
}

function forLoop(node: Bash.For, setting: Setting, reader: Reader): Flow {
  const flows: Flow[] = []
  const expander = reader.expander(setting, flows)
  const items = node.wordlist?.flatMap((word) => expand(word, expander)) ??
    expander.variable('@') ?? [unknownWord('$@')]
  const round = (item: Word, inner: Setting) => {
    inner.shell.variables.set(node.name.value, [item])
    return catching('continue', walk(node.body, inner, reader))
  }
  const rounds = (items.length > MOST_ROUNDS ? [unknownWord(node.name.text)] : items).map((item) => {
    if (item.shape) return loop(setting, (inner) => perhaps(round(item, inner)))
    return item.glob ? loop(setting, (inner) => round(item, inner)) : round(item, setting)
  })
  return sequence(...flows, SUCCEEDS, catching('break', sequence(...rounds)))
}

/** A loop whose rounds cannot be counted is read once, knowing no variable, since a round may change any. */
function loop(setting: Setting, read: (inner: Setting) => Flow): Flow {
  setting.shell.variables.clear()
  const round = uncertainly(setting, () => read({ ...setting, isLooped: true }))
  return sequence(catching('break', catching('continue', round)), ANY_STATUS)
}
