import { type IncomingMessage, request as httpRequest } from 'node:http'
import { request as httpsRequest } from 'node:https'

const MAX_BODY_BYTES = 64 * 1024 * 1024
/** The longest that one attempt may take, however lively its stream. */
const ATTEMPT_MS = 30 * 60_000

/** Told whenever the server sends something. */
export interface Watch {
  heard(): void
}

/**
 * `fetch` for the SDKs, on Node's keep-alive agents. It resolves when the whole body is in, since nothing reads
 * half a reply, and so avoids web streams, which cost more CPU than all the rest of a call. It follows no
 * redirect, so a key goes only where the user sent it.
 */
function fetchWhole(
  url: string | URL | Request,
  init: RequestInit & { watch?: Watch } = {},
): Promise<Response> {
  const target = new URL(url instanceof Request ? url.url : url)
  const send = target.protocol === 'https:' ? httpsRequest : httpRequest
  const headers = Object.fromEntries(init.headers as Headers)
  return new Promise((resolve, reject) => {
    const outgoing = send(target, { method: init.method, headers }, (incoming) => {
      const chunks: Buffer[] = []
      let bytes = 0
      incoming.on('error', () => reject(new Error('the connection closed before the reply was complete')))
      incoming.on('end', () => resolve(responseOf(incoming, Buffer.concat(chunks).toString())))
      incoming.on('data', (chunk: Buffer) => {
        init.watch?.heard()
        chunks.push(chunk)
        bytes += chunk.length
        if (bytes > MAX_BODY_BYTES) outgoing.destroy(new Error('the reply is over 64 MB'))
      })
    })
    init.signal?.addEventListener('abort', () => outgoing.destroy(new Error('the call was cancelled')))
    outgoing.on('error', reject).end(init.body)
  })
}

/** As much of a Response as the SDKs read. */
function responseOf({ statusCode: status = 0, headers }: IncomingMessage, body: string): Response {
  const kept = Object.entries(headers).filter(([name]) => /retry|^location$/.test(name))
  return {
    ok: status >= 200 && status < 300,
    status,
    url: '',
    headers: new Headers(kept.map(([name, value]) => [name, String(value)])),
    body: null,
    text: () => Promise.resolve(body),
  } as Response
}

/** Options for either SDK's client. Retries and logging are Rehearsal's own. */
export const CLIENT_OPTIONS = {
  fetch: fetchWhole,
  maxRetries: 0,
  timeout: ATTEMPT_MS,
  logLevel: 'off',
} as const

interface Client {
  post(path: string, options: object): { asResponse(): Promise<Response> }
}

/** The body of the answer. An error status rejects with the SDK's error. */
export async function post(
  client: Client,
  path: string,
  body: object,
  { signal, watch }: { signal: AbortSignal; watch: Watch },
): Promise<string> {
  const response = await client.post(path, { body, signal, fetchOptions: { watch } }).asResponse()
  return response.text()
}
