import { addUsage } from '../transcript/spending.js'
import { Call, type Line, type Run, type Server } from './call.js'
import { Health } from './health.js'
import type { CallContext, Cast, Model, Reply, Request } from './model.js'
import { askingInPrompt, ignoresSchema, unwrapped } from './output.js'
import { priceOf } from './prices.js'

/** A model behind an HTTP API. It pays for each reply, and sees that a schema reaches the model somehow. */
export class RemoteModel implements Model {
  private readonly line: Line
  private ignoresSchemas = false

  constructor(
    readonly cast: Cast,
    server: Server,
    run: Run,
  ) {
    const local = /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:|\/|$)/.test(server.endpoint.baseUrl)
    this.line = { ...run, ...server, cast, health: new Health(run.patience, local), lacks: new Set() }
  }

  async replyTo(request: Request, context: CallContext): Promise<Reply> {
    if (!request.output) return this.paidFor(request, context)
    if (this.ignoresSchemas) return unwrapped(await this.paidFor(askingInPrompt(request), context))
    const first = await this.paidFor(request, context)
    if (this.line.lacks.has('structured output') || !ignoresSchema(first, request.output))
      return unwrapped(first)
    this.ignoresSchemas = true
    const second = await this.replyTo(request, context)
    return {
      ...second,
      usage: first.usage && second.usage && addUsage(first.usage, second.usage),
      usd: second.usd === undefined ? undefined : second.usd + (first.usd ?? 0),
    }
  }

  private async paidFor(request: Request, context: CallContext): Promise<Reply> {
    const reply = await new Call(this.line, request, context).make()
    const usd = reply.usage && (await priceOf(this.cast, reply.model, reply.usage))
    this.line.budget.add(usd ?? 0)
    return { ...reply, usd }
  }
}
