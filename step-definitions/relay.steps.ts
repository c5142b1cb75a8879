import { randomUUID } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'chai'
import { Given, type RehearsalWorld, Then } from 'cucumber-rehearsal'
import { transcriptsOnDisk } from '../support/papers.js'

/** The number tells this trial's transcripts from all others. */
export interface Baton {
  number: string
  stageAtStart: RehearsalWorld['stage']
}

Given<Baton>('a baton with a random number on it', function () {
  this.number = randomUUID()
  this.stageAtStart = this.stage
  writeFileSync(join(this.workspace, 'baton.txt'), `${this.number}\n`)
})

Then<Baton>('we should see that every step was prepared before the first one acted', function () {
  const [first, ...others] = this.stageAtStart.actors.map(({ state }) => state)
  expect(first).to.equal('acting')
  expect(others).to.deep.equal(this.stage.actors.slice(1).map(() => 'waiting'))
})

Then<Baton, [string]>('we should see that the baton went through {string}', function (runners) {
  const lines = readFileSync(join(this.workspace, 'baton.txt'), 'utf8').trim().split(/\n+/)
  expect(lines).to.deep.equal([this.number, ...runners.split(', ')])
})

Then<Baton, [string]>('we should see that {string} each had an agent of its own', function (roles) {
  const transcripts = transcriptsOnDisk(this.number)
  const started = transcripts.map((events) =>
    events.flatMap((event) => (event.type === 'start' ? event.role : [])),
  )
  expect(started).to.deep.equal(roles.split(', ').map((role) => [role]))

  const prompts = transcripts.map((events) =>
    events.flatMap((event) => (event.type === 'prompt' ? event.text : [])),
  )
  for (const [own, [task]] of prompts.entries()) {
    const told = prompts.flatMap((texts, agent) => (task && texts.includes(task) ? agent : []))
    expect(told, `the agents that were told "${task}"`).to.deep.equal([own])
  }
})

Then<Baton>('we should see that each agent ended before the next began', function () {
  const transcripts = transcriptsOnDisk(this.number)
  expect(transcripts).to.have.length.above(1)
  const times = transcripts.flat().map(({ at }) => at ?? NaN)
  expect(times.every(Number.isFinite), 'every event has a time').to.equal(true)
  expect(times).to.deep.equal(times.toSorted((a, b) => a - b))
})
