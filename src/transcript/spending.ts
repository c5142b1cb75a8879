import type { Transcript, Usage } from './events.js'

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 }

export interface Spending {
  turns: number
  usage: Usage
  /** The cost of the calls whose price is known. */
  usd: number
  /** Tokens that `usd` leaves out, since their model has no known price. */
  unpricedTokens: number
}

export const NO_SPENDING: Spending = { turns: 0, usage: NO_USAGE, usd: 0, unpricedTokens: 0 }

export function totalTokens(usage: Usage): number {
  return usage.inputTokens + usage.outputTokens + usage.cacheReadTokens + usage.cacheWriteTokens
}

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    cacheReadTokens: a.cacheReadTokens + b.cacheReadTokens,
    cacheWriteTokens: a.cacheWriteTokens + b.cacheWriteTokens,
  }
}

export function addSpending(a: Spending, b: Spending): Spending {
  return {
    turns: a.turns + b.turns,
    usage: addUsage(a.usage, b.usage),
    usd: a.usd + b.usd,
    unpricedTokens: a.unpricedTokens + b.unpricedTokens,
  }
}

export function spendingOf(transcript: Transcript): Spending {
  return transcript
    .filter((event) => event.type === 'turn' || event.type === 'usage')
    .map(({ type, usage = NO_USAGE, usd }) => ({
      turns: type === 'turn' ? 1 : 0,
      usage,
      usd: usd ?? 0,
      unpricedTokens: usd === undefined ? totalTokens(usage) : 0,
    }))
    .reduce(addSpending, NO_SPENDING)
}

/** The model id that the provider reported for the main agent. */
export function reportedModel(transcript: Transcript): string | undefined {
  return transcript.filter((event) => event.type === 'turn').find((turn) => turn.model && !turn.parent)?.model
}
