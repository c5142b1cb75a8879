import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect } from 'chai'
import { Given, type RehearsalWorld, Then, type TranscriptEvent } from 'cucumber-rehearsal'
import { transcriptsOnDisk } from '../support/papers.js'
import type { Baton } from './relay.steps.js'

interface Observer extends Baton {
  /** What was on disk while the agent was at the gate. Undefined if it never came. */
  observed: Promise<TranscriptEvent[] | undefined>
}

async function observe(world: RehearsalWorld & Baton): Promise<TranscriptEvent[] | undefined> {
  const whenIsOver = () =>
    !world.stage.actors.some(({ role, state }) => role === 'When' && /waiting|acting/.test(state))
  while (!existsSync(join(world.workspace, 'at-the-gate'))) {
    if (whenIsOver()) return undefined
    await sleep(20)
  }
  try {
    return transcriptsOnDisk(world.number).flat()
  } finally {
    writeFileSync(join(world.workspace, 'gate-is-open'), '')
  }
}

const typesOf = (events?: TranscriptEvent[]) => events?.map(({ type }) => type).join(', ')

Given<Observer>('an observer who reads the transcript while the agent waits at a gate', function () {
  this.observed = observe(this)
  // The Then that awaits it reports a fault.
  this.observed.catch(() => undefined)
})

Then<Observer, [string]>('the observer read the events {string}', async function (types) {
  expect(typesOf(await this.observed)).to.equal(types)
})

Then<Observer, [string]>('the transcript went on with the events {string}', async function (types) {
  const observed = (await this.observed) ?? []
  const whole = transcriptsOnDisk(this.number).flat()
  expect(whole.slice(0, observed.length)).to.deep.equal(observed)
  expect(typesOf(whole.slice(observed.length))).to.equal(types)
})
