/** A lone 429 may be chance. This many more of them than the replies make up for is a limit. */
const PRESSURE_TO_NARROW = 3
const MOST_ROUNDS_BETWEEN_PROBES = 16

/**
 * How many calls one endpoint gets at once. It is open wide until the server answers 429, then narrows to the
 * calls that the server kept. It probes upwards ever faster while that works, and ever more rarely while not.
 */
export class Gate {
  private width = Infinity
  private active = 0
  private readonly queue = new Set<() => void>()
  private pressure = 0
  private replies = 0
  private step = 1
  private roundsBetweenProbes = 2
  private probedFrom?: number

  /** Takes a place if one is free. */
  tryEnter(): boolean {
    if (this.active >= this.width) return false
    this.active++
    return true
  }

  /** Waits for a place, in turn. */
  enter(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted()
      const giveUp = () => {
        this.queue.delete(admit)
        reject(signal.reason as Error)
      }
      const admit = () => {
        signal.removeEventListener('abort', giveUp)
        resolve()
      }
      signal.addEventListener('abort', giveUp, { once: true })
      this.queue.add(admit)
    })
  }

  leave(outcome: 'replied' | 'throttled' | 'failed'): void {
    this.active--
    if (outcome === 'throttled') this.narrow()
    if (outcome === 'replied') this.widen()
    for (const admit of this.queue) {
      if (!this.tryEnter()) break
      this.queue.delete(admit)
      admit()
    }
  }

  private narrow(): void {
    this.pressure = Math.min(this.pressure + 1, PRESSURE_TO_NARROW)
    if (this.pressure < PRESSURE_TO_NARROW) return
    this.width = Math.max(1, this.active)
    if (this.width === this.probedFrom) {
      this.roundsBetweenProbes = Math.min(this.roundsBetweenProbes * 2, MOST_ROUNDS_BETWEEN_PROBES)
    }
    this.probedFrom = undefined
    this.replies = 0
    this.step = 1
  }

  private widen(): void {
    // Replies come in bursts, and so do the chance 429s of the calls that follow them, so replies earn credit.
    if (this.pressure > -this.active / 2) this.pressure -= 0.5
    const rounds = this.step === 1 ? this.roundsBetweenProbes : 1
    if (this.queue.size === 0 || ++this.replies < this.width * rounds) return
    if (this.step > 1) this.roundsBetweenProbes = 2
    this.probedFrom = this.width
    this.width += this.step
    this.step *= 2
    this.replies = 0
  }
}
