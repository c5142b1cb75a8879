import { ANY_STATUS, type CommandLine, type Flow, perhaps, sequence, SUCCEEDS } from './command-line.js'
import { andOr, conditional, forLoop, loop, pipeline, subshell, uncertainly } from './compound.js'
import { type Node, Reader, type Surroundings } from './reader.js'
import { readRedirections, redirected } from './redirections.js'
import { readSimple } from './simple.js'
import { newShell, type Setting } from './state.js'
import { substituteWithin } from './words.js'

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
      return readSimple(node, setting, reader)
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
