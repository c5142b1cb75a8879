import type { Usage } from '../transcript/events.js'
import { countOf } from '../transcript/formats/stream.js'
import { type Attempt, BrokenReply, eventsOf, type RawCall, readCalls } from './adapter.js'
import type { Reply } from './model.js'

// Looser than the SDK's types, which describe OpenAI alone: compatible servers leave out and add fields.
interface CallPart {
  index?: number
  id?: string
  function?: { name?: string; arguments?: unknown }
}

interface Delta {
  content?: string | { text?: string }[] | null
  refusal?: string | null
  reasoning_content?: string | null
  tool_calls?: CallPart[] | null
}

interface Counts {
  prompt_tokens?: number
  completion_tokens?: number
  cached_tokens?: number
  prompt_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number } | null
}

interface Chunk {
  model?: string
  choices?: { delta?: Delta; message?: Delta; finish_reason?: string | null; usage?: Counts }[]
  usage?: Counts | null
  x_groq?: { usage?: Counts }
}

interface Draft {
  model?: string
  text: string
  refusal: string
  reasoning: string
  calls: (RawCall & { index?: number })[]
  finish?: string
  usage?: Counts
}

const FAILED = new Set(['error', 'abort', 'insufficient_system_resource'])

export function readOpenAiReply(body: string, { model, request }: Pick<Attempt, 'model' | 'request'>): Reply {
  const chunks = eventsOf<Chunk>(body)
  if (!chunks.some(({ choices }) => choices?.length)) throw new BrokenReply("its answer is not the API's")
  const draft = draftOf(chunks)
  if (!draft.finish) throw new BrokenReply('the stream ended before the reply did')
  if (FAILED.has(draft.finish)) throw new BrokenReply(`it ended the reply with "${draft.finish}"`)
  const cut = draft.finish === 'length'
  const refused = draft.refusal || draft.finish === 'content_filter'
  const calls = readCalls(draft.calls, cut, request.messages)
  return {
    message: {
      role: 'assistant',
      text: draft.text || draft.refusal,
      calls,
      // Thinking models, such as Kimi's, want their reasoning back with the calls that it led to.
      ...(draft.reasoning && calls.length > 0 && { native: { reasoning_content: draft.reasoning } }),
    },
    stop: cut ? 'cut' : refused ? 'refused' : calls.length > 0 ? 'calls' : 'done',
    model: draft.model ?? model,
    usage: draft.usage && usageOf(draft.usage),
  }
}

function draftOf(chunks: Chunk[]): Draft {
  const draft: Draft = { text: '', refusal: '', reasoning: '', calls: [] }
  for (const { model, choices, usage, x_groq } of chunks) {
    const choice = choices?.[0]
    const { content, refusal, reasoning_content, tool_calls } = choice?.delta ?? choice?.message ?? {}
    draft.model = model || draft.model
    draft.usage = usage ?? choice?.usage ?? x_groq?.usage ?? draft.usage
    draft.finish = choice?.finish_reason || (choice?.message && !choice.delta ? 'stop' : draft.finish)
    draft.text += Array.isArray(content) ? content.map(({ text }) => text ?? '').join('') : (content ?? '')
    draft.refusal += refusal ?? ''
    draft.reasoning += reasoning_content ?? ''
    for (const part of tool_calls ?? []) extend(draft.calls, part, !choice?.delta)
  }
  return draft
}

/** Some servers give every call the same index, or none. A new id then starts a new call. */
function extend(calls: Draft['calls'], { index, id, function: given }: CallPart, whole: boolean): void {
  const part = given?.arguments ?? ''
  const json = typeof part === 'string' ? part : JSON.stringify(part)
  const open = whole ? undefined : calls.findLast((call) => call.index === index)
  if (!open || (id && open.id && id !== open.id && given?.name)) {
    calls.push({ index, id, name: given?.name, json })
    return
  }
  open.id ||= id
  open.name ||= given?.name
  open.json += json
}

function usageOf({ prompt_tokens, completion_tokens, cached_tokens, prompt_tokens_details }: Counts): Usage {
  const cacheReadTokens = countOf(prompt_tokens_details?.cached_tokens ?? cached_tokens)
  const cacheWriteTokens = countOf(prompt_tokens_details?.cache_write_tokens)
  return {
    inputTokens: Math.max(0, countOf(prompt_tokens) - cacheReadTokens - cacheWriteTokens),
    outputTokens: countOf(completion_tokens),
    cacheReadTokens,
    cacheWriteTokens,
  }
}
