import type { CallContext } from './model.js'
import type { Watch } from './transport.js'

interface VigilOptions {
  quietMs: number
  stallMs: () => number
  onQuiet: () => ReturnType<NonNullable<CallContext['onWait']>> | undefined
  onStall: () => void
}

/**
 * Watches one attempt for silence. Once the server has been quiet, the rest of the attempt is a wait, so that a
 * stall cannot run the agent out of time. If a reply comes after all, that time is handed back to the agent.
 */
export class Vigil implements Watch {
  longestSilenceMs = 0
  stalled = false
  private readonly startedAt = performance.now()
  private heardAt = this.startedAt
  private wait?: { since: number; end?: (ownMs?: number) => void }
  private readonly timer: NodeJS.Timeout

  constructor(private readonly options: VigilOptions) {
    this.timer = setInterval(() => this.look(), options.quietMs / 2)
  }

  heard(): void {
    const now = performance.now()
    this.longestSilenceMs = Math.max(this.longestSilenceMs, now - this.heardAt)
    this.heardAt = now
  }

  /** Says how long the attempt took, and how much of that the caller has not been told was a wait. */
  end(replied: boolean): { tookMs: number; untoldMs: number } {
    clearInterval(this.timer)
    const now = performance.now()
    this.wait?.end?.(replied ? now - this.wait.since : 0)
    return { tookMs: now - this.startedAt, untoldMs: (this.wait?.since ?? now) - this.startedAt }
  }

  private look(): void {
    const now = performance.now()
    const silenceMs = now - this.heardAt
    if (silenceMs >= this.options.quietMs) this.wait ??= { since: now, end: this.options.onQuiet() }
    if (silenceMs < this.options.stallMs()) return
    this.stalled = true
    this.options.onStall()
  }
}
