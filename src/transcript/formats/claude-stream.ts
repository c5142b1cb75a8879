import type { Ending, TranscriptEvent, Usage } from '../events.js'
import { addUsage, NO_USAGE, totalTokens } from '../spending.js'
import { ClaudeRecords, messageUsage, usageBeyond } from './claude-records.js'
import { countOf, type Fields, fieldsOf, itemsOf, type StreamReader, stringOf } from './stream.js'

const CUT_SHORT: Ending = { kind: 'error', message: "Claude Code's stream was cut short before its result." }

const LIMITS: Record<string, Ending> = {
  error_max_turns: { kind: 'limit-reached', limit: 'turns', message: 'Claude Code reached its turn limit.' },
  error_max_budget_usd: {
    kind: 'limit-reached',
    limit: 'stepUsd',
    message: 'Claude Code reached its spending limit.',
  },
}

/**
 * Reads `claude -p --output-format stream-json --verbose`. A message's own figures leave out most of its
 * output, so spending is taken from each `result`, whose totals run on from the one before.
 */
export class ClaudeStream implements StreamReader {
  cwd?: string
  /** Set once the client has said that it is ignoring a settings file. Nothing after that can be trusted. */
  lostSettings?: Ending
  /** What messages have used since the last `result`, by model. It is a floor. */
  readonly unreported = new Map<string, Usage>()
  private readonly records = new ClaudeRecords()
  private reported = { usage: NO_USAGE, usd: 0 }
  private last: Ending = CUT_SHORT
  private streaming = { id: '', model: '' }
  private started = false

  get ending(): Ending {
    return this.lostSettings ?? this.last
  }

  read(value: unknown): TranscriptEvent[] {
    const record = fieldsOf(value)
    this.lostSettings ??= settingsNotice(record)
    if (record.type === 'system') return this.fromSystem(record)
    if (record.type === 'result') return this.fromResult(record)
    if (record.type === 'stream_event') return this.fromPartial(fieldsOf(record.event))
    const events = this.records.read(record)
    if (record.type === 'assistant') this.last = this.records.fault ? failure(this.records.fault) : CUT_SHORT
    return this.withoutUsage(events, stringOf(fieldsOf(record.message).model) ?? '')
  }

  flush(): TranscriptEvent[] {
    const usage = [...this.unreported.values()].reduce(addUsage, NO_USAGE)
    this.unreported.clear()
    return totalTokens(usage) > 0 ? [{ type: 'usage', usage }] : []
  }

  private fromSystem(record: Fields): TranscriptEvent[] {
    if (record.subtype === 'permission_denied') this.records.refuse(stringOf(record.tool_use_id) ?? '')
    if (record.subtype !== 'init') return []
    this.last = CUT_SHORT
    if (this.started) return []
    this.started = true
    this.cwd = stringOf(record.cwd)
    const skills = Array.isArray(record.skills) ? record.skills.map(String) : []
    return [
      { type: 'client', name: 'claude-code', version: stringOf(record.claude_code_version) ?? 'unknown' },
      ...skills.map((name) => ({ type: 'guidance', kind: 'skill-listed', name }) as const),
    ]
  }

  private fromPartial(event: Fields): TranscriptEvent[] {
    const { id, model } = fieldsOf(event.message)
    if (event.type === 'message_start') this.streaming = { id: String(id), model: String(model) }
    if (event.type !== 'message_delta') return []
    return this.withoutUsage(this.records.moreUsage(this.streaming.id, event.usage), this.streaming.model)
  }

  private withoutUsage(events: TranscriptEvent[], model: string): TranscriptEvent[] {
    return events.flatMap((event): TranscriptEvent[] => {
      if (event.type !== 'turn' && event.type !== 'usage') return [event]
      const { usage = NO_USAGE, ...rest } = event
      this.unreported.set(model, addUsage(this.unreported.get(model) ?? NO_USAGE, usage))
      return rest.type === 'turn' ? [rest] : []
    })
  }

  private fromResult(record: Fields): TranscriptEvent[] {
    this.last = endingOf(record)
    this.unreported.clear()
    const byModel = itemsOf(Object.values(fieldsOf(record.modelUsage))).map(modelUsage)
    const usage = record.modelUsage
      ? usageBeyond(byModel.reduce(addUsage, NO_USAGE), this.reported.usage)
      : messageUsage(record.usage)
    const usd = Math.max(0, countOf(record.total_cost_usd) - this.reported.usd)
    this.reported = { usage: addUsage(this.reported.usage, usage), usd: this.reported.usd + usd }
    if (totalTokens(usage) === 0) return []
    return [{ type: 'usage', usage, ...(record.total_cost_usd === undefined ? {} : { usd }) }]
  }
}

export function lostSettings(details: string): Ending {
  const what = `Claude Code ignored settings that it could not use, so their rules were not in effect: ${details}`
  return { kind: 'error', message: `${what}\nCorrect the settings file.` }
}

function settingsNotice(record: Fields): Ending | undefined {
  const { settings_not_in_effect: listed, uuid, session_id, ...notice } = record
  if (listed && JSON.stringify(listed) !== '[]') return lostSettings(JSON.stringify(listed))
  const isNotice = record.type === 'system' && JSON.stringify(notice).includes('"settings_not_in_effect"')
  return isNotice && record.subtype !== 'init' ? lostSettings(JSON.stringify(notice)) : undefined
}

function modelUsage(model: Fields): Usage {
  return {
    inputTokens: countOf(model.inputTokens),
    outputTokens: countOf(model.outputTokens),
    cacheReadTokens: countOf(model.cacheReadInputTokens),
    cacheWriteTokens: countOf(model.cacheCreationInputTokens),
  }
}

function endingOf(result: Fields): Ending {
  const subtype = stringOf(result.subtype) ?? 'success'
  const text = stringOf(result.result) ?? ''
  if (Object.hasOwn(LIMITS, subtype)) return LIMITS[subtype] as Ending
  if (result.is_error || subtype !== 'success') {
    return failure(text || (Array.isArray(result.errors) && result.errors.join(' ')) || subtype)
  }
  return {
    kind: 'finished',
    text: result.structured_output ? JSON.stringify(result.structured_output) : text,
  }
}

function failure(said: string): Ending {
  const message = /not logged in/i.test(said)
    ? 'Claude Code is not logged in.\nRun "claude auth login", or use the provider "anthropic" with ANTHROPIC_API_KEY.'
    : `Claude Code stopped with an error: ${said}`
  return { kind: 'error', message }
}
