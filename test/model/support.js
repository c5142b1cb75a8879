import { onTestFinished, vi } from 'vitest'
import { Models } from '../../src/model/models.js'
import { startModelServer } from '../support/model-server.js'

const CASTS = {
  anthropic: { provider: 'anthropic', id: 'claude-sonnet-5-6' },
  openai: { provider: 'openai', id: 'gpt-5.4' },
}
export const PROTOCOLS = Object.keys(CASTS)

const HASTE = { firstPauseMs: 1, longestPauseMs: 4, outageMs: [0, 0, 0] }

export const requestOf = (extra) => ({
  system: 'Be brief.',
  messages: [{ role: 'user', text: 'Hello' }],
  tools: [],
  ...extra,
})

/**
 * A model of that protocol on a scripted server. An array is answered in order, and its last item ever after.
 * The clock by which stalls and outages are told stands still unless the test moves it.
 */
export async function modelOn(protocol, script, { patience, ...options } = {}) {
  vi.useFakeTimers({ toFake: ['performance', 'setInterval', 'clearInterval'] })
  onTestFinished(() => vi.useRealTimers())
  const server = await startModelServer(
    Array.isArray(script) ? () => script[Math.min(server.requests.length, script.length) - 1] : script,
  )
  onTestFinished(server.close)
  const models = new Models({ env: server.env, runUsd: 100, patience: { ...HASTE, ...patience }, ...options })
  const model = models.get(CASTS[protocol])
  const ask = (extra, context) =>
    model.replyTo(requestOf(extra), { signal: new AbortController().signal, ...context })
  return { server, requests: server.requests, models, ask }
}

export const refusal = (status, error, headers) => ({ status, headers, body: { error } })

export const streamOf = (...events) => ({
  status: 200,
  headers: { 'content-type': 'text/event-stream' },
  body: [...events.map((event) => JSON.stringify(event)), '[DONE]']
    .map((data) => `data: ${data}\n\n`)
    .join(''),
})

/** The results of `count` jobs, 32 at a time. */
export async function inParallel(count, job) {
  const results = []
  let next = 0
  const work = async () => {
    for (let n = next++; n < count; n = next++) results[n] = await job(n)
  }
  await Promise.all(Array.from({ length: 32 }, work))
  return results
}
