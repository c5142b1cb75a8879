import type { CallEvent, TranscriptEvent, Usage } from '../events.js'
import { ClaudeRecords } from './claude-records.js'
import { countOf, type Fields, fieldsOf, itemsOf, stringOf, textOf } from './stream.js'

/** ATIF has no field for an exit code. These are the ways in which agents' tools put it into their output. */
const EXIT_CODE =
  /(?:^\[exit_code\]|^(?:Error: )?Exit code:?|^Process exited with code|^\[(?:Command finished|The command completed) with exit code|^<returncode>|^\s*\{?\s*"returncode":) ?(-?\d+)/im

/** The model calls of an agent's step. `llm_call_count` is 0 when code made the step. */
export function turnsOf(step: Fields, model: string | undefined): TranscriptEvent[] {
  const count = typeof step.llm_call_count === 'number' ? Math.min(step.llm_call_count, 10_000) : 1
  const turn = { type: 'turn', model: stringOf(step.model_name) ?? model } as const
  const spending = spendingIn(fieldsOf(step.metrics), '')
  const rest = spending.usage ? { usage: usageOf({}, '') } : {}
  return Array.from({ length: count }, (_, index) => ({ ...turn, ...(index === 0 ? spending : rest) }))
}

/** `prefix` is `total_` in a trajectory's final metrics. */
export function spendingIn(metrics: Fields, prefix: string): { usage?: Usage; usd?: number } {
  const usd = metrics[`${prefix}cost_usd`]
  const isKnown = ['prompt_tokens', 'completion_tokens'].some(
    (name) => typeof metrics[prefix + name] === 'number',
  )
  return { ...(isKnown && { usage: usageOf(metrics, prefix) }), ...(typeof usd === 'number' && { usd }) }
}

/** ATIF counts cached tokens among the prompt's. */
function usageOf(metrics: Fields, prefix: string): Usage {
  const count = (name: string) => countOf(metrics[`${prefix}${name}_tokens`])
  return {
    inputTokens: countOf(count('prompt') - count('cached')),
    outputTokens: count('completion'),
    cacheReadTokens: count('cached'),
    cacheWriteTokens: 0,
  }
}

/** An agent with no tools acts by writing a block of shell, which then has an observation. */
export function toolCallsOf(step: Fields): Fields[] {
  const calls = itemsOf(step.tool_calls)
  if (calls.length > 0 || resultsOf(step).length === 0) return calls
  const command = /^```(?:bash|sh|mswea_bash_command)\n([^]*?)\n```/m.exec(textOf(step.message))?.[1]
  return command ? [{ function_name: 'bash', arguments: { command } }] : []
}

export function resultsOf(step: Fields): Fields[] {
  return itemsOf(fieldsOf(step.observation).results)
}

export function answerTo(call: CallEvent, result: Fields): TranscriptEvent[] {
  const extra = fieldsOf(result.extra)
  const output = textOf(result.content)
  const stated = extra.exit_code ?? (call.tool === 'Bash' ? EXIT_CODE.exec(output)?.[1] : undefined)
  const exitCode = stated === undefined ? NaN : Number(stated)
  const isError = Boolean(extra.is_error ?? extra.tool_result_is_error ?? exitCode)
  // Claude Code's refusals keep their wording when its conversations are converted.
  const block = { type: 'tool_result', tool_use_id: call.id, content: output, is_error: isError }
  const events = new ClaudeRecords().read({ type: 'user', message: { content: [block] } })
  const skill = call.tool === 'Skill' && !isError ? stringOf(call.input.skill) : undefined
  return [
    ...events.map((event) => (Number.isInteger(exitCode) ? { ...event, exitCode } : event)),
    ...(skill ? [{ type: 'guidance', kind: 'skill-loaded', name: skill } as const] : []),
  ]
}
