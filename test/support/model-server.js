import { readFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { text as readBody } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { transform } from 'esbuild'

// Compiled here so that plain Node can use this file too, with no build.
const source = await readFile(new URL('../../src/model/wire.ts', import.meta.url), 'utf8')
const { code } = await transform(source, { loader: 'ts', format: 'esm' })
const wire = await import(`data:text/javascript;base64,${Buffer.from(code).toString('base64')}`)

export const DUMMY_KEY = 'sk-dummy-0123456789abcdefghij'
const USAGE = { inputTokens: 100, outputTokens: 20, cacheReadTokens: 0, cacheWriteTokens: 0 }

function textOf(content) {
  if (!Array.isArray(content)) return content ?? ''
  return content.flatMap((block) => (typeof block.text === 'string' ? [block.text] : [])).join('\n')
}

const isSystem = ({ role }) => role === 'system' || role === 'developer'

function parsed(json) {
  try {
    return JSON.parse(json)
  } catch {
    return json
  }
}

function fromAnthropic({ role, content }) {
  const blocks = (type) => (Array.isArray(content) ? content.filter((block) => block.type === type) : [])
  const text = textOf(content)
  if (role === 'assistant') {
    return [{ role, text, calls: blocks('tool_use').map(({ name, input }) => ({ tool: name, input })) }]
  }
  const outputs = blocks('tool_result').map((block) => ({ role: 'tool', text: textOf(block.content) }))
  // What Claude Code adds beside a tool's result, a reminder or a skill's body, is not the user's next message.
  const aside = outputs.length > 0 && /^\s*(<system-reminder>|Base directory for this skill)/.test(text)
  return text ? [...outputs, { role: aside ? 'system' : role, text }] : outputs
}

function fromChat({ role, content, tool_calls: calls = [] }) {
  const message = { role, text: textOf(content) }
  if (role !== 'assistant') return message
  return { ...message, calls: calls.map(({ function: f }) => ({ tool: f.name, input: parsed(f.arguments) })) }
}

function fromResponses(input) {
  const messages = []
  for (const item of typeof input === 'string' ? [{ role: 'user', content: input }] : input) {
    if (item.type?.endsWith('_call')) {
      if (messages.at(-1)?.role !== 'assistant') messages.push({ role: 'assistant', text: '', calls: [] })
      messages.at(-1).calls.push({ tool: item.name, input: item.input ?? parsed(item.arguments) })
    } else if (item.type?.endsWith('_output')) messages.push({ role: 'tool', text: textOf(item.output) })
    else if (item.role) messages.push(fromChat(item))
  }
  return messages
}

function chatMessage({ id, model, text, calls, usage }) {
  const tool_calls = calls.map(({ id, name, input }, index) => ({
    index,
    id,
    type: 'function',
    function: { name, arguments: typeof input === 'string' ? input : JSON.stringify(input) },
  }))
  const message = { role: 'assistant', content: text, ...(calls.length > 0 && { tool_calls }) }
  const prompt_tokens = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens
  return {
    id,
    object: 'chat.completion',
    created: 0,
    model,
    choices: [{ index: 0, message, finish_reason: calls.length > 0 ? 'tool_calls' : 'stop' }],
    usage: {
      prompt_tokens,
      completion_tokens: usage.outputTokens,
      total_tokens: prompt_tokens + usage.outputTokens,
      prompt_tokens_details: {
        cached_tokens: usage.cacheReadTokens,
        cache_write_tokens: usage.cacheWriteTokens,
      },
    },
  }
}

function chatStream(reply) {
  const { choices, usage, ...rest } = chatMessage(reply)
  const chunks = [
    { choices: [{ index: 0, delta: choices[0].message, finish_reason: null }] },
    { choices: [{ index: 0, delta: {}, finish_reason: choices[0].finish_reason }] },
    { choices: [], usage },
  ].map((chunk) => JSON.stringify({ ...rest, object: 'chat.completion.chunk', ...chunk }))
  return [...chunks, '[DONE]'].map((data) => `data: ${data}\n\n`).join('')
}

const PROTOCOLS = [
  {
    name: 'anthropic',
    path: '/messages',
    read: (body) => body.messages.flatMap(fromAnthropic),
    plain: wire.anthropicMessage,
    stream: wire.anthropicStream,
  },
  {
    name: 'openai',
    path: '/chat/completions',
    read: (body) => body.messages.map(fromChat),
    plain: chatMessage,
    stream: chatStream,
  },
  {
    name: 'responses',
    path: '/responses',
    read: (body) => fromResponses(body.input),
    plain: wire.responsesMessage,
    stream: wire.responsesStream,
  },
]

/** Codex lists tools among its input too, and in namespaces. */
function namesOf(tools) {
  return tools.flatMap((tool) =>
    tool.tools ? namesOf(tool.tools) : (tool.name ?? tool.function?.name ?? tool.type),
  )
}

function requestOf(protocol, body, headers) {
  const all = protocol.read(body)
  const messages = all.filter((message) => !isSystem(message))
  const asked = messages.findLastIndex(({ role }) => role === 'user')
  const system = [textOf(body.system ?? body.instructions), ...all.filter(isSystem).map(({ text }) => text)]
  return {
    protocol: protocol.name,
    model: body.model,
    system: system.filter(Boolean).join('\n'),
    messages,
    tools: namesOf([
      ...(body.tools ?? []),
      ...(Array.isArray(body.input) ? body.input.filter((item) => item.tools) : []),
    ]),
    prompt: messages[asked]?.text.replace(/<system-reminder>.*?<\/system-reminder>\s*/gs, '') ?? '',
    turn: messages.slice(asked + 1).filter(({ role }) => role === 'assistant').length,
    lastOutput: messages.slice(asked + 1).findLast(({ role }) => role === 'tool')?.text,
    wantsJson: Boolean(body.output_config?.format ?? body.response_format ?? body.text?.format?.schema),
    body,
    headers,
  }
}

function send(response, status, body, headers) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers })
  response.end(typeof body === 'string' ? body : JSON.stringify(body))
}

const errorBody = (message) => ({ type: 'error', error: { type: 'api_error', message } })

function answer(response, protocol, request, result, number) {
  const { status, headers, body, fault } = result
  if (status) return send(response, status, body ?? errorBody(`scripted fault ${status}`), headers)
  const reply = {
    id: `msg_${number}`,
    model: result.model ?? request.model,
    text: result.say ?? '',
    calls: (result.calls ?? []).map(({ tool, input = {} }, index) => ({
      id: `toolu_${number}_${index}`,
      name: tool,
      input,
    })),
    usage: { ...USAGE, ...result.usage },
  }
  const { stream } = request.body
  const whole = stream ? protocol.stream(reply) : JSON.stringify(protocol.plain(reply))
  const start = stream ? whole.slice(0, whole.indexOf('\n\n') + 2) : whole.slice(0, 20)
  response.writeHead(200, { 'content-type': stream ? 'text/event-stream' : 'application/json' })
  if (fault === 'stall') return response.write(start)
  if (fault === 'cut') return response.end(start)
  return response.end(fault === 'bad-json' ? `${start}event: message_delta\ndata: {"type": oops\n\n` : whole)
}

/**
 * A scripted model server on loopback that speaks Anthropic Messages, OpenAI chat completions and Responses.
 *
 * `handler` gets `{ protocol, model, system, messages, tools, prompt, turn, lastOutput, wantsJson, body, headers }`.
 * `protocol` is `anthropic`, `openai` or `responses`, and a message is `{ role: user | assistant | tool, text, calls? }`.
 * It returns a reply `{ say?, calls?: [{ tool, input }], model?, usage?, delayMs? }`, a whole HTTP answer
 * `{ status, headers?, body? }`, or `{ fault: 'cut' | 'stall' | 'bad-json' }`. An `input` that is a string is sent
 * as it is. If the handler throws, the client gets a 400 with the message and `close` rejects.
 * With `keep: false`, `requests` stays empty, for long runs.
 */
export async function startModelServer(handler = () => ({ say: 'Done.' }), { keep = true } = {}) {
  const requests = []
  const errors = []
  let count = 0

  async function serve(incoming, response) {
    const path = incoming.url.split('?')[0]
    const json = await readBody(incoming).catch(() => undefined)
    if (json === undefined) return undefined
    if (path.endsWith('/count_tokens')) return send(response, 200, { input_tokens: json.length >> 2 })
    const protocol = incoming.method === 'POST' && PROTOCOLS.find((each) => path.endsWith(each.path))
    if (!protocol) return send(response, 404, errorBody(`no route ${path}`))
    const request = requestOf(protocol, JSON.parse(json), incoming.headers)
    const number = ++count
    if (keep) requests.push(request)
    const result = (await handler(request)) ?? {}
    if (result.delayMs) await sleep(result.delayMs, undefined, { ref: false })
    return answer(response, protocol, request, result, number)
  }

  const server = createServer({ keepAliveTimeout: 60_000 }, (incoming, response) =>
    serve(incoming, response).catch((error) => {
      errors.push(error)
      send(response, 400, errorBody(`the test's handler threw: ${error.message}`))
    }),
  )
  await new Promise((resolve) => server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }, resolve))
  const url = `http://127.0.0.1:${server.address().port}`
  return {
    url,
    requests,
    env: {
      ANTHROPIC_API_KEY: DUMMY_KEY,
      ANTHROPIC_BASE_URL: url,
      OPENAI_API_KEY: DUMMY_KEY,
      OPENAI_BASE_URL: `${url}/v1`,
    },
    async close() {
      await new Promise((resolve) => server.close(resolve).closeAllConnections())
      if (errors.length > 0) throw errors[0]
    },
  }
}
