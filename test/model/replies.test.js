import { describe, expect, test } from 'vitest'
import { modelOn, PROTOCOLS } from './support.js'

describe.each(PROTOCOLS)('%s', (protocol) => {
  test('a reply has its text, calls, reported model, usage and price', async () => {
    const usage = { inputTokens: 1000, outputTokens: 100, cacheReadTokens: 2000, cacheWriteTokens: 0 }
    const calls = [{ tool: 'Bash', input: { command: 'ls é' } }]
    const model = { anthropic: 'claude-sonnet-5-5-20261001', openai: 'gpt-5.4-2026-03-05' }[protocol]
    const { ask, models } = await modelOn(protocol, [{ say: 'Looking.', calls, usage, model }])
    const reply = await ask()
    expect(reply).toMatchObject({
      message: { text: 'Looking.', calls: [{ id: 'toolu_1_0', name: 'Bash', input: { command: 'ls é' } }] },
      stop: 'calls',
      model,
      usage,
    })
    // A million tokens in, out and from the cache: $2, $10 and $0.10; and $2.50, $15 and $0.25.
    expect(reply.usd).toBeCloseTo({ anthropic: 0.0032, openai: 0.0045 }[protocol], 8)
    expect(models.budget.spentUsd).toBe(reply.usd)
  })
})
