import { oneLine } from '../input/escape.js'
import { messageOf } from '../input/problem.js'
import { type Attempt, BrokenReply, type Feature, isRecord } from './adapter.js'

/** Why an attempt brought no reply. `cause` is fit to show. */
export type Fault = { cause: string } & (
  | { kind: 'passing' | 'throttled' | 'stalled'; retryAfterMs?: number }
  | { kind: 'unsupported'; feature: Feature }
  | { kind: 'bad-key' | 'no-quota' | 'overflow' | 'unknown-model' | 'wrong-url' | 'rejected' }
)

/** A wait longer than this is a daily or monthly quota, and no run should sit it out. */
const LONGEST_RETRY_AFTER_MS = 10 * 60_000

const BAD_KEY = /authentication_error|invalid_api_key|(invalid|incorrect) (x-)?api.key|api key not valid/i
const NO_QUOTA =
  /insufficient_quota|billing_error|exceeded_current_quota|spend_limit_reached|organization_on_hold|arrearage|credit balance|insufficient (balance|credit)|reached your specified.*usage limit/i
/** DashScope reports its limit of tokens a minute with OpenAI's code for a spent quota. */
const MINUTE_QUOTA = /allocated quota exceeded|error-code#token-limit/i
const OVERFLOW =
  /context.(length|window|size|limit)|prompt (is )?too long|exceeded model token limit|range of input length|request.too.large|reduce the length/i
const UNKNOWN_MODEL =
  /model_not_found|model_decommissioned|(unknown|invalid|no such) model|not found the model|model\b.{0,100}(not found|not exist)|not_found_error.*model/i

/** In the order in which they are blamed. */
const FEATURES: [Feature, RegExp][] = [
  ['stream_options', /stream_options|include_usage/],
  ['cache_control', /cache_control/],
  ['max_completion_tokens', /max_completion_tokens/],
  ['default reasoning', /set reasoning_effort to 'none'/],
  ['structured output', /output_config|response_format|json.schema|json mode|structured.output|grammar/i],
]

const STATUS_OF_TYPE: Record<string, number> = { invalid_request_error: 400, rate_limit_error: 429 }

interface Failure {
  status?: number
  headers?: Headers
  error?: unknown
}

/** Sorts what an adapter threw: an SDK's error with or without a status, or a BrokenReply. */
export function faultOf(thrown: unknown, attempt: Attempt, redact: (text: string) => string): Fault {
  const { status: given, headers, error } = thrown as Failure
  const detail = isRecord(error) && error.error ? error.error : error
  const words = wordsOf(detail) ?? rootMessage(thrown).replace(/^\d{3} /, '')
  const cause = oneLine(redact(given ? `HTTP ${given}: ${words}` : words), 300)
  if (!given && !(thrown instanceof BrokenReply && error)) return { kind: 'passing', cause }
  const status = given ?? statusInStream(detail)
  const said = `${JSON.stringify(detail) ?? ''} ${words}`
  const retryAfterMs = retryAfterOf(headers)

  if (status === 401 || ((!given || status < 500) && BAD_KEY.test(said))) return { kind: 'bad-key', cause }
  if (status === 402 || (NO_QUOTA.test(said) && !MINUTE_QUOTA.test(said))) return { kind: 'no-quota', cause }
  if (status === 429 && (retryAfterMs ?? 0) > LONGEST_RETRY_AFTER_MS) return { kind: 'no-quota', cause }
  if (status === 413 || OVERFLOW.test(said)) return { kind: 'overflow', cause }
  if (status === 429) return { kind: 'throttled', cause, retryAfterMs }
  const feature = FEATURES.find(([each, words]) => words.test(said) && canDrop(each, attempt))?.[0]
  if (feature) return { kind: 'unsupported', feature, cause }
  // Groq refuses its own model's malformed call with a 400. Another sample may be well formed.
  if (status >= 500 || status === 408 || status === 409 || said.includes('tool_use_failed')) {
    return { kind: 'passing', cause, retryAfterMs: retryAfterMs && Math.min(retryAfterMs, 60_000) }
  }
  if (UNKNOWN_MODEL.test(said)) return { kind: 'unknown-model', cause }
  return { kind: status < 400 || status === 404 || status === 405 ? 'wrong-url' : 'rejected', cause }
}

function canDrop(feature: Feature, { request, without }: Attempt): boolean {
  if (without.has(feature)) return false
  if (feature === 'structured output') return request.output !== undefined
  // An effort that the user chose is recorded with the trial, so it is never changed to suit a server.
  return feature !== 'default reasoning' || request.effort === undefined
}

function wordsOf(detail: unknown): string | undefined {
  const words = isRecord(detail) ? detail.message : detail
  return typeof words === 'string' ? words : undefined
}

function rootMessage(error: unknown): string {
  if (error instanceof AggregateError) return rootMessage(error.errors[0])
  return error instanceof Error && error.cause ? rootMessage(error.cause) : messageOf(error)
}

/** An error inside a stream has no status of its own. */
function statusInStream(detail: unknown): number {
  if (!isRecord(detail)) return 500
  const code = Number(detail.code)
  return code >= 400 && code < 600 ? code : (STATUS_OF_TYPE[String(detail.type)] ?? 500)
}

function retryAfterOf(headers: Headers | undefined): number | undefined {
  const after = headers?.get('retry-after') ?? ''
  const inMs = Number.parseFloat(headers?.get('retry-after-ms') ?? '')
  const ms = inMs >= 0 ? inMs : /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now()
  return ms >= 0 ? ms : undefined
}
