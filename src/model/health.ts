/** How long a call waits for things, in milliseconds. */
export interface Patience {
  /** The first pause before a retry. Each next one is twice as long, up to `longestPauseMs`. */
  firstPauseMs: number
  longestPauseMs: number
  /** How long a model may do nothing but fail, if it has never replied and if it has. */
  coldOutageMs: number
  warmOutageMs: number
  /** The silence that counts as a stall until replies show what is usual, and its bounds after that. */
  stallMs: number
  shortestStallMs: number
  longestStallMs: number
  /** The silence after which the caller is told that it is waiting. */
  quietMs: number
}

export const PATIENCE: Patience = {
  firstPauseMs: 100,
  longestPauseMs: 8000,
  coldOutageMs: 2000,
  warmOutageMs: 20_000,
  stallMs: 120_000,
  shortestStallMs: 15_000,
  longestStallMs: 600_000,
  quietMs: 500,
}

/** What the calls to one model have shown, so that each need not find an outage for itself. */
export class Health {
  /** Calls that have begun and not ended, whether they are sending, queueing or pausing. */
  callers = 0
  private replies = 0
  private longestSilenceMs = 0
  private failures = 0
  private failingSince = 0
  private outage?: { cause: string; restUntil: number }

  constructor(private readonly patience: Patience) {}

  replied(silenceMs: number): void {
    this.replies++
    this.longestSilenceMs = Math.max(this.longestSilenceMs, silenceMs)
    this.failures = 0
    this.outage = undefined
  }

  /**
   * Notes a failed attempt, and says whether this is an outage, in which no call is retried. Failures come back
   * sooner than replies, so a run of them means an outage only when it is several for every caller.
   * `costMs` is how long another attempt would be likely to take.
   */
  failed(cause: string, costMs: number, stalled: boolean): boolean {
    const now = performance.now()
    if (this.failures === 0) this.failingSince = now
    this.failures += stalled ? 3 : 1
    const [fewest, outageMs] =
      this.replies > 0 ? [9, this.patience.warmOutageMs] : [6, this.patience.coldOutageMs]
    const lasting = stalled || now - this.failingSince >= outageMs
    if (!this.outage && !(lasting && this.failures >= Math.max(fewest, 3 * this.callers))) return false
    // Where failing is quick, every call still gets one attempt, and the first reply ends the outage.
    this.outage = { cause, restUntil: costMs >= this.patience.quietMs ? now + costMs : 0 }
    return true
  }

  /** The cause of the outage, while it is too slow to be worth another attempt. */
  get resting(): string | undefined {
    return this.outage && performance.now() < this.outage.restUntil ? this.outage.cause : undefined
  }

  /** The silence that counts as a stall. It grows with each stall of one call, which may just be a slow one. */
  stallMs(earlierStalls: number): number {
    const { stallMs, shortestStallMs, longestStallMs } = this.patience
    const usual = Math.max(20 * this.longestSilenceMs, this.replies >= 10 ? shortestStallMs : stallMs)
    return Math.min(usual * 3 ** earlierStalls, longestStallMs)
  }
}
