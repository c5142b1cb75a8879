import { readdirSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { expect } from 'chai'
import { Given, Then } from 'cucumber-rehearsal'

interface Hold {
  /** The When step's state as the hold began, and as it ended. */
  states: (string | undefined)[]
  files: string[]
  endedAt: number
}

Given<Hold, [number]>('a step that holds the stage for {int} ms', async function (ms) {
  const stateOfWhen = () => this.stage.actors.find(({ role }) => role === 'When')?.state
  const before = stateOfWhen()
  await sleep(ms)
  this.states = [before, stateOfWhen()]
  this.files = readdirSync(this.workspace).filter((name) => name !== '.git')
  this.endedAt = Date.now()
})

Then<Hold>('the When step was prepared and waiting all through the hold', function () {
  expect(this.states).to.deep.equal(['waiting', 'waiting'])
})

Then<Hold>('the workspace was still empty when the hold ended', function () {
  expect(this.files).to.deep.equal([])
})

Then<Hold>('the agent began only after the hold', function () {
  expect(this.transcript[0]?.at).to.be.at.least(this.endedAt)
})
