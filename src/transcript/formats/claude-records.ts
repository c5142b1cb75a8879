import type { CallEvent, ResultEvent, TranscriptEvent, Usage } from '../events.js'
import { addUsage, NO_USAGE, totalTokens } from '../spending.js'
import { countOf, type Fields, fieldsOf, itemsOf, stringOf, textOf } from './stream.js'

/** How refusals are worded, for the saved conversations and older versions that have no field for them. */
const REFUSALS = [
  /^Permission to use \S+ [^]*has been denied/,
  /^Permission for this \S+ (?:\S+ )?was denied/,
  /^Claude requested permissions to .* but you haven't granted it/,
  /^This (?:Bash )?command (?:contains multiple operations[^]*)?requires? approval/,
  /^The user doesn't want to proceed with this tool use/,
  /^(?:Hook )?PreToolUse:\S+ (?:hook (?:blocking )?error|denied this tool)/,
  /^<tool_use_error>File is [^<]*denied by your permission settings/,
  /^.* was blocked\. For security, Claude Code may only /,
  /^<tool_use_error>(?:InputValidationError|Error: No such tool available):/,
]
/** A call that was dropped because another in its reply failed. Nothing forbade it, so it stays an attempt. */
const CANCELLED = /^<tool_use_error>(?:Cancelled: parallel tool call|Sibling tool call errored)/

/** Usage as Anthropic's Messages API spells it. */
export function messageUsage(value: unknown): Usage {
  const usage = fieldsOf(value)
  return {
    inputTokens: countOf(usage.input_tokens),
    outputTokens: countOf(usage.output_tokens),
    cacheReadTokens: countOf(usage.cache_read_input_tokens),
    cacheWriteTokens: countOf(usage.cache_creation_input_tokens),
  }
}

/** What a running total holds over what has been counted already. */
export function usageBeyond(total: Usage, counted: Usage): Usage {
  const beyond = (kind: keyof Usage) => Math.max(0, total[kind] - counted[kind])
  return {
    inputTokens: beyond('inputTokens'),
    outputTokens: beyond('outputTokens'),
    cacheReadTokens: beyond('cacheReadTokens'),
    cacheWriteTokens: beyond('cacheWriteTokens'),
  }
}

/** Reads the `assistant` and `user` records that Claude Code's stream and its saved conversations share. */
export class ClaudeRecords {
  /** The error that the client put in place of the main agent's latest reply, if it did. */
  fault?: string
  private readonly counted = new Map<string, Usage>()
  private readonly calls = new Map<string, CallEvent>()
  private readonly refused = new Set<string>()

  /** `parent` is for a saved subagent, whose records do not name the call that started it. */
  read(record: Fields, parent = stringOf(record.parent_tool_use_id)): TranscriptEvent[] {
    const at = Date.parse(stringOf(record.timestamp) ?? '')
    const common = { ...(at ? { at } : {}), ...(parent ? { parent } : {}) }
    const events =
      record.type === 'assistant'
        ? this.fromAssistant(record, parent)
        : record.type === 'user'
          ? this.fromUser(record, parent)
          : []
    return events.map((event) => ({ ...event, ...common }))
  }

  /** Notes that a call was refused, ahead of its result. */
  refuse(id: string): void {
    this.refused.add(id)
  }

  /** What a message has used beyond what its earlier records said, since each repeats the figures. */
  moreUsage(id: string, reported: unknown): TranscriptEvent[] {
    const counted = this.counted.get(id) ?? NO_USAGE
    const usage = usageBeyond(messageUsage(reported), counted)
    this.counted.set(id, addUsage(counted, usage))
    return totalTokens(usage) > 0 ? [{ type: 'usage', usage }] : []
  }

  private fromAssistant(record: Fields, parent?: string): TranscriptEvent[] {
    const message = fieldsOf(record.message)
    const failed = record.is_api_error_message || record.isApiErrorMessage || record.error
    if (!parent) this.fault = failed ? textOf(message.content) : undefined
    if (failed || message.model === '<synthetic>') return []
    const blocks =
      typeof message.content === 'string' ? [{ type: 'text', text: message.content }] : message.content
    return [...this.turnOf(message), ...itemsOf(blocks).flatMap((block) => this.fromBlock(block))]
  }

  private turnOf(message: Fields): TranscriptEvent[] {
    const id = stringOf(message.id)
    if (id && this.counted.has(id)) return this.moreUsage(id, message.usage)
    const usage = messageUsage(message.usage)
    if (id) this.counted.set(id, usage)
    return [{ type: 'turn', model: stringOf(message.model), ...(message.usage ? { usage } : {}) }]
  }

  private fromBlock(block: Fields): TranscriptEvent[] {
    const [text, id, tool] = [block.text, block.id, block.name].map(stringOf)
    if (block.type === 'text' && text?.trim()) return [{ type: 'text', text }]
    if (block.type !== 'tool_use' || !id || !tool || this.calls.has(id)) return []
    const call: CallEvent = { type: 'call', id, tool, input: fieldsOf(block.input) }
    this.calls.set(id, call)
    return [call]
  }

  private fromUser(record: Fields, parent?: string): TranscriptEvent[] {
    const { content } = fieldsOf(record.message)
    const results = itemsOf(content).filter((block) => block.type === 'tool_result')
    if (results.length > 0) return results.flatMap((block) => this.fromResult(block, record))
    const generated = record.isSynthetic || record.isMeta || record.isCompactSummary
    return generated || parent ? [] : promptOf(textOf(content))
  }

  private fromResult(block: Fields, record: Fields): TranscriptEvent[] {
    const id = stringOf(block.tool_use_id) ?? ''
    const call = this.calls.get(id)
    const output = textOf(block.content)
    const isError = block.is_error === true
    if (isError && CANCELLED.test(output)) return []
    const meta = itemsOf(record.tool_result_meta).find((entry) => entry.id === id)
    const blocked = isError && (this.refused.has(id) || isRefusal(meta, output))
    const result: ResultEvent = {
      type: 'result',
      id,
      outcome: blocked ? 'blocked' : 'executed',
      output,
      isError,
    }
    const details = fieldsOf(record.tool_use_result ?? record.toolUseResult)
    const exitCode = call?.tool === 'Bash' && !blocked ? exitCodeOf(result, details) : undefined
    const skill = call?.tool === 'Skill' && !isError ? stringOf(call.input.skill) : undefined
    return [
      exitCode === undefined ? result : { ...result, exitCode },
      ...(skill ? [{ type: 'guidance', kind: 'skill-loaded', name: skill.replace(/^\//, '') } as const] : []),
    ]
  }
}

function isRefusal(meta: Fields | undefined, output: string): boolean {
  const { decision } = fieldsOf(meta?.permission_decision)
  if (meta?.refused_by || decision === 'reject') return true
  return decision !== 'accept' && REFUSALS.some((wording) => wording.test(output))
}

/** Unknown for a command that is still running, or whose status the client put into words ("No matches"). */
function exitCodeOf({ output, isError }: ResultEvent, details: Fields): number | undefined {
  const stated = /^(?:Error: )?Exit code (\d+)/.exec(output)
  if (isError) return stated ? Number(stated[1]) : undefined
  return details.backgroundTaskId || details.interrupted || details.returnCodeInterpretation ? undefined : 0
}

/** A slash command is kept in tags, and is shown as it was typed. */
function promptOf(text: string): TranscriptEvent[] {
  if (!text.trim() || /^<(?:local-command-|task-notification>)/.test(text)) return []
  const name = /^<command-(?:name|message)>/.test(text) && /<command-name>\/?([^<]+)</.exec(text)?.[1]
  if (!name) return [{ type: 'prompt', text }]
  const words = /<command-args>([^]*)<\/command-args>/.exec(text)?.[1] ?? ''
  return [
    { type: 'prompt', text: `/${name} ${words}`.trim() },
    { type: 'guidance', kind: 'skill-loaded', name },
  ]
}
