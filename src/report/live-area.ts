const MOST_ROWS = 12

const ERASE_BELOW = '\x1b[J'
/** Moves down a line, scrolling if it must, and keeps the column. */
const INDEX = '\x1bD'
const SAVE = '\x1b7'
const RESTORE = '\x1b8'
const NO_WRAP = '\x1b[?7l'
const WRAP = '\x1b[?7h'
/** From the next line, since tmux keeps in its history a screen that is erased from the top. */
const ERASE_AREA = `${SAVE}\x1b[E${ERASE_BELOW}${RESTORE}`

export interface Output {
  write: (text: string) => unknown
  isTTY?: boolean
  columns?: number
  rows?: number
}

/**
 * Lines that are redrawn below a terminal's cursor. The cursor itself stays where other output left it, and
 * the area is erased before anyone writes to `stream` or its `neighbours`, so their text is never touched.
 */
export class LiveArea {
  private readonly write: Output['write']
  private readonly restorers: (() => void)[]
  private isDrawn = false

  constructor(
    private readonly stream: Output,
    neighbours: readonly Output[],
  ) {
    this.write = stream.write.bind(stream)
    const terminals = [...new Set([stream, ...neighbours])].filter((each) => each.isTTY)
    this.restorers = terminals.map((terminal) => this.giveWayTo(terminal))
  }

  get rows(): number {
    return Math.max(1, Math.min(MOST_ROWS, (this.stream.rows || 24) - 2))
  }

  /** Wrapping is off meanwhile, since wide characters can make a line longer than its length. */
  draw(lines: readonly string[]): void {
    const width = (this.stream.columns || 80) - 1
    const fitted = lines.map((line) => (line.length > width ? `${line.slice(0, width - 1)}…` : line))
    const makeRoom = `${INDEX.repeat(lines.length)}\x1b[${lines.length}A`
    this.write(`${makeRoom}${ERASE_AREA}${SAVE}${NO_WRAP}\r\n${fitted.join('\r\n')}${WRAP}${RESTORE}`)
    this.isDrawn = true
  }

  close(): void {
    this.erase()
    for (const restore of this.restorers.splice(0)) restore()
  }

  private erase(): void {
    if (this.isDrawn) this.write(ERASE_AREA)
    this.isDrawn = false
  }

  private giveWayTo(terminal: Output): () => void {
    const original = terminal.write
    const erasing: Output['write'] = (...args) => {
      this.erase()
      return original.apply(terminal, args)
    }
    terminal.write = erasing
    return () => {
      if (terminal.write === erasing) terminal.write = original
    }
  }
}
