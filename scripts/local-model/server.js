import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'

const START_MS = 5 * 60_000
/** conda-forge builds for the oldest x86-64 processors, on which the default 16-bit attention is slow. */
const WITHOUT_HALF_FLOATS = ['-fa', 'off', '-ctk', 'f32', '-ctv', 'f32']

async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1')
  await once(probe, 'listening')
  const { port } = probe.address()
  await once(probe.close(), 'close')
  return port
}

/** Starts llama-server on loopback, with one thread and one slot, and resolves when its model is loaded. */
export async function startServer(program, model, flags) {
  const port = await freePort()
  const args = [
    '-m',
    model,
    '--host',
    '127.0.0.1',
    '--port',
    port,
    '-t',
    1,
    '-np',
    1,
    ...WITHOUT_HALF_FLOATS,
    ...flags,
  ].map(String)
  const child = spawn(program, args, { env: { PATH: process.env.PATH }, stdio: ['ignore', 'ignore', 'pipe'] })
  let log = ''
  child.stderr.on('data', (data) => (log = (log + data).slice(-2000)))
  child.on('error', (error) => (log += error.message))
  const stop = () => void child.kill('SIGKILL')
  const url = `http://127.0.0.1:${port}`
  for (const end = Date.now() + START_MS; child.exitCode === null && !child.signalCode && Date.now() < end;) {
    const health = await fetch(`${url}/health`).catch(() => undefined)
    if (health?.ok) return { url, stop }
    await sleep(200)
  }
  stop()
  throw new Error(`${program} did not start:\n${log}`)
}
