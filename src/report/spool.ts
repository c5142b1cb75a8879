import { appendFileSync, closeSync, openSync, readSync } from 'node:fs'

const WRITE_AT_CHARACTERS = 64 * 1024

/** Where a piece of text lies in a spool. */
export interface Extent {
  position: number
  bytes: number
}

/** Keeps text on disk until its turn comes, so that memory does not grow with it. */
export class Spool {
  private readonly file: number
  private size = 0

  constructor(path: string) {
    this.file = openSync(path, 'a+')
  }

  put(text: string): Extent {
    const extent = { position: this.size, bytes: Buffer.byteLength(text) }
    appendFileSync(this.file, text)
    this.size += extent.bytes
    return extent
  }

  get({ position, bytes }: Extent): string {
    const buffer = Buffer.allocUnsafe(bytes)
    readSync(this.file, buffer, 0, bytes, position)
    return buffer.toString()
  }

  close(): void {
    closeSync(this.file)
  }
}

/** Writes a file that need never be in memory whole. */
export function writePieces(path: string, pieces: Iterable<string>): void {
  const file = openSync(path, 'w')
  try {
    let pending = ''
    for (const piece of pieces) {
      pending += piece
      if (pending.length < WRITE_AT_CHARACTERS) continue
      appendFileSync(file, pending)
      pending = ''
    }
    appendFileSync(file, pending)
  } finally {
    closeSync(file)
  }
}
