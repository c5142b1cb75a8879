export interface Claim {
  /** The most tasks that may be in flight with this one, itself included. 1 means that it runs alone. */
  width: number
  /** Set for a scenario that Cucumber cues: it goes first, and waits only for a task that runs alone. */
  outside?: boolean
}

interface Waiter extends Claim {
  start(): void
}

/** Admits trials in the order in which they asked. */
export class Pool {
  private readonly outsiders: Waiter[] = []
  private readonly queue: (Waiter | undefined)[] = []
  private head = 0
  private inFlight = 0
  private alone = false
  private onEmpty?: () => void

  /** Resolves, once there is room, to the function that gives the room back. */
  enter(claim: Claim): Promise<() => void> {
    return new Promise((resolve) => {
      const leave = () => {
        this.inFlight--
        this.alone = false
        this.admit()
      }
      ;(claim.outside ? this.outsiders : this.queue).push({ ...claim, start: () => resolve(leave) })
      this.admit()
    })
  }

  /** Resolves once no trial is waiting. It serves one caller at a time. */
  emptied(): Promise<void> {
    return new Promise((resolve) => {
      this.onEmpty = resolve
      this.admit()
    })
  }

  private admit(): void {
    for (;;) {
      const next = this.outsiders[0] ?? this.queue[this.head]
      if (!next) return this.onEmpty?.()
      if (this.alone || this.inFlight >= next.width) return
      if (next.outside) this.outsiders.shift()
      else this.queue[this.head++] = undefined
      this.inFlight++
      this.alone = next.width === 1
      next.start()
    }
  }
}
