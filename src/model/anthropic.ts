import Anthropic from '@anthropic-ai/sdk'
import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema'
import { type Attempt, type Connect, orPlaceholder, withEveryCallAnswered } from './adapter.js'
import { readAnthropicReply } from './anthropic-reply.js'
import type { AssistantMessage, JsonSchema, Message } from './model.js'
import { VENDORS } from './providers.js'
import { CLIENT_OPTIONS, post, replaceHeaders } from './transport.js'

/** Thinking counts against it, and every current model allows this much. */
const MAX_OUTPUT_TOKENS = 32_000
const MAX_OUTPUT_TOKENS_OF_OLDER_MODELS = 4096

export const connect: Connect = ({ baseUrl, key, keyVariable }) => {
  const client = new Anthropic({
    ...CLIENT_OPTIONS,
    baseURL: baseUrl,
    apiKey: key,
    authToken: null,
    webhookKey: null,
    openTelemetry: false,
  })
  // The SDK sends a key as a bearer token only, which some compatible servers do not look for.
  const compatible = keyVariable === 'ANTHROPIC_API_KEY' && baseUrl !== VENDORS.anthropic.baseUrl
  replaceHeaders(client, compatible ? { 'x-api-key': key } : {})
  return {
    async send(attempt) {
      return readAnthropicReply(await post(client, '/v1/messages', bodyOf(attempt), attempt.watch), attempt)
    },
  }
}

function bodyOf({ model, request, without }: Attempt): Anthropic.MessageCreateParamsStreaming {
  const { system, tools, output, effort } = request
  const cached = without.has('cache_control') ? undefined : { cache_control: { type: 'ephemeral' as const } }
  const format = output && { type: 'json_schema' as const, schema: enforceable(output) }
  return {
    model,
    max_tokens:
      request.maxOutputTokens ??
      (without.has('long replies') ? MAX_OUTPUT_TOKENS_OF_OLDER_MODELS : MAX_OUTPUT_TOKENS),
    stream: true,
    // Two cache marks: one after the tools and the system prompt, which trials share, and one that
    // the provider moves along with the conversation.
    ...cached,
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, inputSchema }) => ({
        name,
        description,
        input_schema: inputSchema as Anthropic.Tool.InputSchema,
      })),
    }),
    ...(system.trim() && { system: [{ type: 'text', text: system, ...cached }] }),
    messages: turnsOf(request.messages),
    ...((format ?? effort) && { output_config: { format, effort } }),
  }
}

/** Moves keywords that the API refuses into descriptions. What the SDK cannot move is the server's to judge. */
function enforceable(schema: JsonSchema): JsonSchema {
  try {
    return transformJSONSchema(schema)
  } catch {
    return schema
  }
}

/** Roles must alternate, so tool answers and the user's next words make one message. */
function turnsOf(messages: readonly Message[]): Anthropic.MessageParam[] {
  const turns: { role: 'user' | 'assistant'; content: Anthropic.ContentBlockParam[] }[] = []
  for (const message of withEveryCallAnswered(messages)) {
    const role = message.role === 'assistant' ? 'assistant' : 'user'
    const last = turns.at(-1)
    if (last?.role === role) last.content = [...last.content, ...blocksOf(message)]
    else turns.push({ role, content: blocksOf(message) })
  }
  return turns
}

function blocksOf(message: Message): Anthropic.ContentBlockParam[] {
  if (message.role === 'assistant') return assistantBlocks(message)
  if (message.role === 'user') return [{ type: 'text', text: orPlaceholder(message.text) }]
  return message.answers.map(({ id, output, isError }) => ({
    type: 'tool_result',
    tool_use_id: id,
    content: orPlaceholder(output),
    ...(isError && { is_error: true }),
  }))
}

function assistantBlocks({ text, calls, native }: AssistantMessage): Anthropic.ContentBlockParam[] {
  if (Array.isArray(native)) return native as Anthropic.ContentBlockParam[]
  return [
    ...(text.trim() || calls.length === 0 ? [{ type: 'text' as const, text: orPlaceholder(text) }] : []),
    ...calls.map(({ id, name, input }) => ({ type: 'tool_use' as const, id, name, input })),
  ]
}
