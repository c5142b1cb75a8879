import { createServer } from 'node:http'
import { describe, expect, onTestFinished, test } from 'vitest'
import { Problem } from '../../src/input/problem.js'
import { DUMMY_KEY } from '../support/model-server.js'
import { inParallel, modelOn, PROTOCOLS, refusal, seededRandom, streamOf } from './support.js'

const QUICK_STALL = { stallMs: 300, shortestStallMs: 300, longestStallMs: 1000 }
const PASSING = {
  429: { status: 429 },
  500: { status: 500 },
  529: { status: 529 },
  'a cut stream': { fault: 'cut' },
  'a stall': { fault: 'stall' },
  'bad JSON': { fault: 'bad-json' },
  'an error in the stream': streamOf({
    type: 'error',
    error: { type: 'overloaded_error', message: 'Overloaded' },
  }),
  'a web page': { status: 200, body: '<html>Sign in</html>' },
  'an empty body': { status: 200, body: '' },
  'JSON of another API': { status: 200, body: { ok: true } },
  'events of the wrong shape': streamOf(
    { type: 'message_start' },
    { choices: [{ delta: { tool_calls: 1 } }] },
  ),
  'a malformed call that echoes other errors': refusal(400, {
    code: 'tool_use_failed',
    message: 'Failed to call a function.',
    failed_generation: 'invalid api key, credit balance, context window',
  }),
}

describe.each(PROTOCOLS)('%s', (protocol) => {
  test.each(Object.keys(PASSING))('%s is retried, and the caller is told of the wait', async (name) => {
    const { ask } = await modelOn(protocol, [PASSING[name], { say: 'Hi' }], { patience: QUICK_STALL })
    const waits = []
    const onWait = (reason) => waits.push(reason) && (() => waits.push('over'))
    expect((await ask({}, { onWait })).message.text).toBe('Hi')
    expect(waits.slice(0, 2)).toEqual([expect.stringMatching(/^retrying /), 'over'])
  })

  test('giving up names the provider, the endpoint and the cause, and no key', async () => {
    const { ask, server, models } = await modelOn(protocol, [
      refusal(503, { message: `\x1b[2Jno route for ${DUMMY_KEY}` }),
    ])
    const problem = await ask().catch((error) => error)
    expect(problem).toBeInstanceOf(Problem)
    expect(problem.message).toContain(`${protocol} at ${server.url}`)
    expect(problem.message).toMatch(/HTTP 503: \\u001b\[2Jno route for \[redacted/)
    expect(models.stopped.aborted).toBe(false)
  })

  test.each([
    [400, { message: 'prompt is too long: 210000 tokens > 200000 maximum' }, 'context window'],
    [400, { code: 'context_length_exceeded', message: 'Too long.' }, 'context window'],
    [
      400,
      { type: 'exceed_context_size_error', message: 'the request exceeds the available context size' },
      'context window',
    ],
    [413, 'Payload Too Large', 'context window'],
    [404, { type: 'not_found_error', message: 'model: claude-x' }, 'does not know the model'],
    [404, { message: 'model "qwen3" not found, try pulling it first' }, 'does not know the model'],
    [403, { code: 'model_not_found', message: 'No access.' }, 'does not know the model'],
    [404, 'Not Found', '_BASE_URL'],
    [400, { message: 'This model does not support the effort parameter.' }, 'does not support the effort'],
  ])('%i %j is not retried, and the run goes on', async (status, error, words) => {
    const { ask, requests, models } = await modelOn(protocol, [refusal(status, error)])
    await expect(ask()).rejects.toThrow(words)
    expect([requests.length, models.stopped.aborted]).toEqual([1, false])
  })

  test.each([
    [refusal(401, { message: 'No.' }), 'refused the API key'],
    [refusal(403, { type: 'permission_error', message: 'No.' }), 'refused the API key'],
    [refusal(400, { message: 'Your credit balance is too low to access the Anthropic API.' }), 'used up'],
    [refusal(429, { code: 'insufficient_quota', message: 'You exceeded your current quota' }), 'used up'],
    [refusal(429, { message: 'No.', details: { error_code: 'enforced_spend_limit_reached' } }), 'used up'],
    [refusal(429, { message: 'Daily limit.' }, { 'retry-after': '7200' }), 'used up'],
    [refusal(402, { message: 'Pay.' }), 'used up'],
  ])('%j stops the run, with the calls in flight', async (answer, words) => {
    const { ask, requests, models } = await modelOn(protocol, [{ fault: 'stall' }, answer])
    const problems = await Promise.all([ask(), ask()].map((reply) => reply.catch((error) => error)))
    expect(models.stopped.reason.message).toContain(words)
    expect([...problems, await ask().catch((error) => error)]).toEqual(Array(3).fill(models.stopped.reason))
    expect(requests).toHaveLength(2)
  })

  test.each([
    ['a reply', { fault: 'stall' }],
    ['a retry', { status: 429, headers: { 'retry-after': '500' } }],
  ])("waiting for %s ends with the signal's reason", async (_, answer) => {
    const controller = new AbortController()
    const { ask } = await modelOn(protocol, () => {
      setTimeout(() => controller.abort(new Error('cancelled by the user')), 50)
      return answer
    })
    await expect(ask({}, { signal: controller.signal })).rejects.toThrow('cancelled by the user')
  })

  test('one call in five failing loses none of 500', async () => {
    const random = seededRandom(7)
    const faults = Object.values(PASSING)
    const handler = ({ prompt }) =>
      random() < 0.2 ? faults[Math.floor(random() * faults.length)] : { say: prompt }
    const { ask } = await modelOn(protocol, handler, { patience: QUICK_STALL })
    const texts = await inParallel(
      500,
      async (n) => (await ask({ messages: [{ role: 'user', text: `${n}` }] })).message.text,
    )
    expect(texts).toEqual(Array.from({ length: 500 }, (_, n) => `${n}`))
  })
})

test('a reply that fills the context window is an overflow', async () => {
  const delta = { stop_reason: 'model_context_window_exceeded' }
  const { ask, requests } = await modelOn('anthropic', [
    streamOf({ type: 'message_delta', delta }, { type: 'message_stop' }),
  ])
  await expect(ask()).rejects.toThrow('does not fit in the context window')
  expect(requests).toHaveLength(1)
})

test.each([{ 'retry-after-ms': '150', 'retry-after': '900' }, { 'retry-after': '0.15' }])(
  'no retry comes before %j',
  async (headers) => {
    const times = []
    const { ask } = await modelOn('openai', () =>
      times.push(performance.now()) > 1 ? {} : { status: 429, headers },
    )
    await ask()
    expect(times[1] - times[0]).toBeGreaterThan(145)
  },
)

test('a redirect is reported, not followed', async () => {
  const { server: elsewhere } = await modelOn('openai', [{}])
  const location = `${elsewhere.url}/v1/chat/completions`
  const { ask } = await modelOn('openai', [{ status: 307, headers: { location } }])
  await expect(ask()).rejects.toThrow(`it redirects to ${location}`)
  expect(elsewhere.requests).toEqual([])
})

test('a connection that drops in mid-reply is named', async () => {
  const server = createServer((_, response) => response.write('data: {', () => response.destroy()))
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve))
  onTestFinished(() => server.close())
  const env = { OPENAI_API_KEY: 'k', OPENAI_BASE_URL: `http://127.0.0.1:${server.address().port}` }
  const { ask } = await modelOn('openai', [{}], { env })
  await expect(ask()).rejects.toThrow(/closed before the reply was complete|ECONNRESET/)
})

describe('an outage', () => {
  const failing = (ask) => inParallel(500, () => ask().catch((error) => error.message))

  test('is found once, then costs each call one attempt, and ends with the first reply', async () => {
    let down = true
    const { ask, requests } = await modelOn('openai', () => (down ? { status: 500 } : { say: 'Back' }))
    for (const message of await failing(ask)) expect(message).toContain('HTTP 500')
    expect(requests.length).toBeLessThan(700)
    down = false
    await expect.poll(async () => (await ask()).message.text, { timeout: 30_000 }).toBe('Back')
  })

  test('of a server that has closed names the refused connection', async () => {
    const { ask, server } = await modelOn('anthropic', [{}])
    await server.close()
    for (const message of await failing(ask)) expect(message).toContain('ECONNREFUSED')
  })

  test('of stalls is not sat out by every call', async () => {
    const { ask, requests } = await modelOn('openai', [{ fault: 'stall' }], { patience: QUICK_STALL })
    for (const message of await failing(ask)) expect(message).toContain('went silent')
    expect(requests.length).toBeLessThan(130)
  })

  test('of one model spares the others', async () => {
    const { ask, models } = await modelOn('openai', ({ model }) =>
      model === 'gpt-5.4' ? { status: 529 } : { say: 'Hi' },
    )
    await expect(ask()).rejects.toThrow('529')
    const request = { system: '', messages: [], tools: [] }
    const reply = await models
      .get({ provider: 'openai', id: 'other' })
      .replyTo(request, new AbortController())
    expect(reply.message.text).toBe('Hi')
  })
})
