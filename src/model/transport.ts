import type { IncomingHttpHeaders } from 'node:http'
import type { Watch } from './watch.js'

const MAX_BODY_MEGABYTES = 64
/** The longest that one attempt may take, however lively its stream. */
const ATTEMPT_MS = 30 * 60_000

interface Answer {
  status: number
  headers: IncomingHttpHeaders
  body: string
}

interface Posting {
  headers: Iterable<[string, string]>
  body: string
  watch: Watch
  signal?: AbortSignal
}

/** An answer with a status other than 2xx. */
export class HttpFailure extends Error {
  constructor(readonly answer: Answer) {
    super(`HTTP ${answer.status}`)
  }
}

/** It follows no redirect, so a key goes only where the user sent it. */
function exchange(url: string, { headers, body, signal, watch }: Posting) {
  // To import either would load all of Node's fetch with it.
  const { request: send } = url.startsWith('https:')
    ? process.getBuiltinModule('node:https')
    : process.getBuiltinModule('node:http')
  return new Promise<Answer>((resolve, reject) => {
    const outgoing = send(url, { method: 'POST', headers: Object.fromEntries(headers) }, (incoming) => {
      watch.software = incoming.headers.server
      const chunks: Buffer[] = []
      let bytes = 0
      incoming.on('data', (chunk: Buffer) => {
        watch.heard()
        chunks.push(chunk)
        bytes += chunk.length
        if (bytes > MAX_BODY_MEGABYTES * 2 ** 20) hangUp(`the reply is over ${MAX_BODY_MEGABYTES} MB`)
      })
      incoming.on('error', () => reject(new Error('the connection closed before the reply was complete')))
      incoming.on('end', () => {
        const { statusCode: status = 0, headers } = incoming
        resolve({ status, headers, body: Buffer.concat(chunks).toString() })
      })
    })
    const hangUp = (why: string) => outgoing.destroy(new Error(why))
    outgoing.on('error', reject).end(wellFormed(body))
    signal?.addEventListener('abort', () => hangUp('the reply did not end'))
    watch.onCancel(() => hangUp('the call was cancelled'))
  })
}

/** Providers refuse half a surrogate pair, which cutting a tool's output can leave. JSON escapes only those. */
function wellFormed(json: string): string {
  if (!json.includes('\\ud')) return json
  return json.replace(/\\(?:ud[89a-f]..|.)/g, (escape) => (escape.length > 2 ? '\ufffd' : escape))
}

let noHeaders: Headers | undefined

/**
 * `fetch` for the SDKs, on Node's keep-alive agents. Nothing reads half a reply, so it resolves when the whole
 * body is in, and spares the CPU that web streams cost. The SDK is told that all is well, because its errors
 * leave out bodies that are not in its vendor's shape.
 */
async function fetchWhole(url: unknown, init?: RequestInit): Promise<Response> {
  const answer = await exchange(String(url), init as RequestInit & Posting)
  return { ok: true, status: 200, headers: (noHeaders ??= new Headers()), answer } as unknown as Response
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

/** Either SDK adds headers from process.env, and has no option that stops it. This puts others in their place. */
export function replaceHeaders(
  client: Client,
  defaultHeaders: Record<string, string | null | undefined>,
): void {
  Object.assign(Reflect.get(client, '_options') as object, { defaultHeaders })
}

/** The body of the answer. Rejects with an HttpFailure, or with the SDK's error for a connection that failed. */
export async function post(client: Client, path: string, body: object, watch: Watch): Promise<string> {
  const response = await client.post(path, { body, fetchOptions: { watch } }).asResponse()
  return bodyOf((response as Response & { answer: Answer }).answer)
}

/** The same for a request that somebody else wrote. */
export async function postAsItIs(url: string, posting: Posting): Promise<string> {
  return bodyOf(await exchange(url, posting))
}

function bodyOf(answer: Answer): string {
  if (answer.status >= 300) throw new HttpFailure(answer)
  return answer.body
}
