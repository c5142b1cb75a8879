import { formatRate, ratesOf } from '../director/rates.js'
import type { Progress, ScenarioResult } from '../director/result.js'
import { formatDuration } from './format.js'
import { titleOf } from './highlights.js'
import { ProgressState } from './progress-state.js'
import { spanOf } from './tally.js'

const REDRAW_MS = 200
const HEARTBEAT_MS = 30_000
const MOST_ROWS = 12
/** In a log, scenarios that pass get a line each up to this many, and so do those that do not. */
const MOST_LINES = 200

interface Output {
  write(text: string): unknown
  isTTY?: boolean
  columns?: number
  rows?: number
}

export interface ProgressDisplay {
  update(progress: Progress): void
  /** Leaves the terminal as it was found. Later updates are ignored. */
  stop(): void
}

/** A redrawn area on a terminal, and plain lines in CI or a pipe. */
export function showProgress(stream: Output, env: NodeJS.ProcessEnv): ProgressDisplay {
  const inCi = !['', '0', 'false'].includes(env.CI ?? '')
  return stream.isTTY && !inCi && env.TERM !== 'dumb' ? liveArea(stream) : plainLines(stream)
}

function lineFor(result: ScenarioResult): string {
  const rate = result.trials.length > 1 ? ratesOf(result.trials).scenario : undefined
  const trials = rate ? `, trials passed: ${formatRate(rate.passed, rate.total)}` : ''
  return `${result.verdict.padEnd(7)} ${titleOf(result)} ${formatDuration(spanOf(result).ms)}${trials}`
}

function plainLines(stream: Output): ProgressDisplay {
  const state = new ProgressState()
  const listed = { quiet: 0, loud: 0 }
  let stopped = false
  const heartbeat = setInterval(() => {
    stream.write(`${[`Still running: ${state.headline()}`, ...state.activity(4)].join('\n')}\n`)
  }, HEARTBEAT_MS).unref()
  const print = (line: string) => {
    stream.write(`${line}\n`)
    heartbeat.refresh()
  }
  return {
    update(progress) {
      if (stopped) return
      state.update(progress)
      if (progress.type !== 'scenario-ended') return
      const { result } = progress
      const kind = result.verdict === 'failed' || result.verdict === 'error' ? 'loud' : 'quiet'
      if (++listed[kind] <= MOST_LINES) print(`[${state.count()}] ${lineFor(result)}`)
      else if (state.ended % Math.ceil(Math.max(state.planned, 2000) / 20) === 0) print(state.headline())
    },
    stop() {
      stopped = true
      clearInterval(heartbeat)
    },
  }
}

const ERASE_BELOW = '\x1b[J'
const NO_WRAP = '\x1b[?7l'
const WRAP = '\x1b[?7h'

/**
 * The cursor rests at the top of the area, so whatever else is printed takes its place and is never erased.
 * Wrapping is off while it is drawn, since wide characters make a line's true width unknowable.
 */
function liveArea(stream: Output): ProgressDisplay {
  const state = new ProgressState()
  let drawn = false
  const timer = setInterval(() => {
    const width = (stream.columns || 80) - 1
    const room = Math.min(MOST_ROWS, (stream.rows || 24) - 2)
    const lines = [state.headline(), ...state.activity(room - 1)].map((line) =>
      line.length > width ? `${line.slice(0, width - 1)}…` : line,
    )
    stream.write(`${ERASE_BELOW}${NO_WRAP}${lines.join('\n')}\n\x1b[${lines.length}A${WRAP}`)
    drawn = true
  }, REDRAW_MS).unref()
  return {
    update: (progress) => state.update(progress),
    stop() {
      clearInterval(timer)
      if (drawn) stream.write(ERASE_BELOW)
      drawn = false
    },
  }
}
