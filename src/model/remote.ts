import { setMaxListeners } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { addUsage } from '../transcript/spending.js'
import type { Adapter, Feature } from './adapter.js'
import type { Budget } from './budget.js'
import type { Endpoint } from './cast.js'
import { complaint } from './complaint.js'
import { type Fault, faultOf } from './fault.js'
import type { Gate } from './gate.js'
import { Health, type Patience } from './health.js'
import type { CallContext, Cast, Model, Reply, Request } from './model.js'
import { askingInPrompt, ignoresSchema, unwrapped } from './output.js'
import { priceOf } from './prices.js'
import { Vigil } from './vigil.js'

/** If one call in five fails, one in ten million fails this often. */
const MOST_FAILURES = 10
const MOST_THROTTLES = 50

/** What the models of one run share. */
export interface Run {
  budget: Budget
  patience: Patience
  redact: (text: string) => string
  stopped: AbortSignal
  stop: (reason: Error) => void
}

export interface Server {
  endpoint: Endpoint
  gate: Gate
  adapter: () => Promise<Adapter>
}

type Outcome = { reply: Reply } | { fault: Fault; tookMs: number; untoldMs: number }

/** One call, over all its attempts. */
interface Call extends CallContext {
  request: Request
  without: Set<Feature>
  counts: Record<'passing' | 'throttled' | 'stalled', number>
}

/** A model behind an HTTP API: it queues, retries, and learns what its server cannot do. */
export class RemoteModel implements Model {
  private readonly health: Health
  private readonly lacks = new Set<Feature>()
  private ignoresSchemas = false

  constructor(
    readonly cast: Cast,
    private readonly server: Server,
    private readonly run: Run,
  ) {
    this.health = new Health(run.patience)
  }

  async replyTo(request: Request, context: CallContext): Promise<Reply> {
    if (!request.output) return this.call(request, context)
    const prompted = this.ignoresSchemas
    const reply = await this.call(request, context)
    if (prompted || this.lacks.has('structured output') || !ignoresSchema(reply, request.output)) {
      return unwrapped(reply)
    }
    this.ignoresSchemas = true
    const second = unwrapped(await this.call(request, context))
    return {
      ...second,
      usage: reply.usage && second.usage && addUsage(reply.usage, second.usage),
      usd: second.usd === undefined ? undefined : second.usd + (reply.usd ?? 0),
    }
  }

  private async call(request: Request, context: CallContext): Promise<Reply> {
    const counts = { passing: 0, throttled: 0, stalled: 0 }
    const call: Call = { ...context, request, without: new Set(), counts }
    // Many calls may share one signal, which is no leak.
    setMaxListeners(0, context.signal, this.run.stopped)
    this.health.callers++
    try {
      for (;;) {
        const outcome = await this.attemptInTurn(call)
        if ('reply' in outcome) return await this.accept(outcome.reply, call)
        const pauseMs = this.pauseAfter(outcome.fault, outcome.tookMs, call)
        const reason = `retrying ${this.cast.id}: ${outcome.fault.cause}`
        await this.wait(call, reason, outcome.untoldMs, (signal) => sleep(pauseMs, undefined, { signal }))
      }
    } finally {
      this.health.callers--
    }
  }

  private async accept(reply: Reply, { without }: Call): Promise<Reply> {
    // Only a reply proves that it was these that the server refused.
    for (const feature of without) this.lacks.add(feature)
    const usd = reply.usage && (await priceOf(this.cast, reply.model, reply.usage))
    this.run.budget.add(usd ?? 0)
    return { ...reply, usd }
  }

  private async attemptInTurn(call: Call): Promise<Outcome> {
    const { gate } = this.server
    const adapter = await this.server.adapter()
    if (!gate.tryEnter()) await this.wait(call, `queueing for ${this.cast.provider}`, 0, (s) => gate.enter(s))
    let ending: Parameters<Gate['leave']>[0] = 'failed'
    try {
      this.throwIfEnded(call)
      this.run.budget.assertLeft()
      const cause = this.health.resting
      if (cause) throw complaint({ kind: 'passing', cause }, this.cast, this.server.endpoint)
      const outcome = await this.attempt(adapter, call)
      ending = 'reply' in outcome ? 'replied' : outcome.fault.kind === 'throttled' ? 'throttled' : 'failed'
      return outcome
    } finally {
      gate.leave(ending)
    }
  }

  private async attempt(adapter: Adapter, call: Call): Promise<Outcome> {
    for (const feature of this.lacks) call.without.add(feature)
    const controller = new AbortController()
    const abort = () => controller.abort()
    const watch = new Vigil({
      quietMs: this.run.patience.quietMs,
      stallMs: () => this.health.stallMs(call.counts.stalled),
      onQuiet: () => call.onWait?.(`waiting for ${this.cast.id} to answer`),
      onStall: abort,
    })
    const { without } = call
    const attempt = {
      model: this.cast.id,
      request: this.suited(call),
      without,
      signal: controller.signal,
      watch,
    }
    const signals = [call.signal, this.run.stopped]
    for (const signal of signals) signal.addEventListener('abort', abort)
    try {
      const reply = await adapter.send(attempt)
      watch.end(true)
      this.health.replied(watch.longestSilenceMs)
      return { reply }
    } catch (error) {
      const times = watch.end(false)
      this.throwIfEnded(call)
      const fault: Fault = watch.stalled
        ? {
            kind: 'stalled',
            cause: `it went silent, and was given up after ${Math.ceil(times.tookMs / 1000)} s`,
          }
        : faultOf(error, attempt, this.run.redact)
      return { fault, ...times }
    } finally {
      for (const signal of signals) signal.removeEventListener('abort', abort)
    }
  }

  private suited({ request, without }: Call): Request {
    if (without.has('structured output')) return { ...askingInPrompt(request), output: undefined }
    return this.ignoresSchemas ? askingInPrompt(request) : request
  }

  /** How long to pause before the next attempt. Throws when there should be none. */
  private pauseAfter(fault: Fault, tookMs: number, { request, without, counts }: Call): number {
    // Some servers refuse a schema without saying that it is the schema which they refuse.
    const suspect = fault.kind === 'rejected' && request.output && !without.has('structured output')
    if (fault.kind === 'unsupported' || suspect) {
      without.add(fault.kind === 'unsupported' ? fault.feature : 'structured output')
      return 0
    }
    if (fault.kind === 'passing' || fault.kind === 'throttled' || fault.kind === 'stalled') {
      const { retryAfterMs = 0 } = fault
      const earlier = counts[fault.kind]++
      const outage = this.health.failed(fault.cause, tookMs + retryAfterMs, fault.kind === 'stalled')
      if (!outage && counts.passing + counts.stalled < MOST_FAILURES && counts.throttled < MOST_THROTTLES) {
        const { firstPauseMs, longestPauseMs } = this.run.patience
        const backOffMs = Math.min(firstPauseMs * 2 ** earlier, longestPauseMs) / 2
        return Math.max(retryAfterMs, backOffMs) + Math.random() * backOffMs
      }
    }
    const problem = complaint(fault, this.cast, this.server.endpoint)
    if (fault.kind === 'bad-key' || fault.kind === 'no-quota') this.run.stop(problem)
    throw problem
  }

  private async wait(
    call: Call,
    reason: string,
    lostMs: number,
    until: (signal: AbortSignal) => Promise<void>,
  ) {
    const end = call.onWait?.(reason, lostMs)
    try {
      await until(AbortSignal.any([call.signal, this.run.stopped]))
    } catch (error) {
      this.throwIfEnded(call)
      throw error
    } finally {
      end?.()
    }
  }

  private throwIfEnded({ signal }: Call): void {
    signal.throwIfAborted()
    this.run.stopped.throwIfAborted()
  }
}
