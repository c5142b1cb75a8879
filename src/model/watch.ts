/** Watches one attempt for silence, and can end it. It is far cheaper than an AbortController for each call. */
export class Watch {
  longestSilenceMs = 0
  stalled = false
  /** What the server called itself in its `Server` header. */
  software?: unknown
  private readonly startedAt = performance.now()
  private heardAt = this.startedAt
  private cancelled = false
  private hangUp?: () => void
  private readonly timer: NodeJS.Timeout

  /** `stallMs` is asked again each time, since other calls show meanwhile what is usual. */
  constructor(stallMs: () => number) {
    this.timer = setInterval(
      () => {
        if (performance.now() - this.heardAt < stallMs()) return
        this.stalled = true
        this.cancel()
      },
      Math.min(1000, stallMs() / 4),
    )
  }

  get tookMs(): number {
    return performance.now() - this.startedAt
  }

  heard(): void {
    const now = performance.now()
    this.longestSilenceMs = Math.max(this.longestSilenceMs, now - this.heardAt)
    this.heardAt = now
  }

  onCancel(hangUp: () => void): void {
    this.hangUp = hangUp
    if (this.cancelled) hangUp()
  }

  readonly cancel = (): void => {
    this.cancelled = true
    this.hangUp?.()
  }

  end(): void {
    clearInterval(this.timer)
  }
}
