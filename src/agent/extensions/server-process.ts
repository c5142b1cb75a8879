import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  type JSONRPCMessage,
  ReadBuffer,
  serializeMessage,
  type Transport,
} from '@modelcontextprotocol/client'
import { printable } from '../../input/escape.js'
import { CappedOutput } from '../../workspace/output.js'
import { bareTree } from '../../workspace/processes.js'
import type { Launch } from '../../workspace/workspace.js'

/**
 * MCP over a process's standard streams. The library's own transport would add to the scrubbed environment,
 * and would leave the server's children running.
 */
export class ServerProcess implements Transport {
  onmessage?: Transport['onmessage']
  onclose?: Transport['onclose']
  private readonly tree = bareTree()
  private readonly complaints = new CappedOutput(1000)
  private readonly unread = new ReadBuffer()
  private child?: ChildProcessWithoutNullStreams
  private closed = Promise.resolve()

  constructor(private readonly launch: Launch) {}

  get lastWords(): string {
    return printable(this.complaints.toString()).trim()
  }

  async start(): Promise<void> {
    const { file, args, env, cwd } = this.launch
    const child = (this.child = spawn(file, args, { cwd, env: { ...env, ...this.tree.env }, detached: true }))
    if (child.pid) this.tree.watch(child, child.pid)
    this.closed = new Promise<void>((resolve) => child.on('close', () => resolve())).then(() =>
      this.onclose?.(),
    )
    child.stdin.on('error', () => {})
    child.stderr.on('data', (chunk: Buffer) => this.complaints.add(chunk))
    child.stdout.on('data', (chunk: Buffer) => this.read(chunk))
    await once(child, 'spawn')
  }

  send(message: JSONRPCMessage): Promise<void> {
    this.child?.stdin.write(serializeMessage(message))
    return Promise.resolve()
  }

  close(): Promise<void> {
    this.tree.end()
    return this.closed
  }

  private read(chunk: Buffer): void {
    try {
      this.unread.append(chunk)
      for (let message = this.unread.readMessage(); message; message = this.unread.readMessage())
        this.onmessage?.(message)
    } catch {
      this.complaints.add(Buffer.from('\n[It wrote something too large, or JSON that is not MCP.]'))
      this.tree.end()
    }
  }
}
