import type { DataTable } from '@cucumber/cucumber'
import { expect } from 'chai'
import { Then, When } from 'cucumber-rehearsal'
import { type ProjectRun, runProject } from '../support/project.js'

interface Project {
  ran: ProjectRun
}

// Only the scenario has written to the workspace, so it may run outside the sandbox.
When<Project>('cucumber-js runs that project', async function () {
  this.ran = await runProject(this.workspace)
})

Then<Project, [number]>('it exits with {int}', function (code) {
  expect(this.ran.exitCode).to.equal(code)
})

Then<Project, [DataTable]>('every scenario is an error that names its cause:', function (table) {
  const { scenarios } = this.ran
  const rows = table.hashes()
  expect(scenarios.map(({ name, verdict }) => [name, verdict])).to.deep.equal(
    rows.map((row) => [row.scenario, 'error']),
  )
  for (const [at, { cause }] of rows.entries()) expect(scenarios[at]?.message).to.include(cause)
})

Then<Project, [DataTable]>('the steps ended so:', function (table) {
  const found = this.ran.scenarios.map(({ name, trials }) => {
    const steps = trials.flatMap((trial) => trial.steps)
    return {
      scenario: name,
      steps: steps.map(({ status }) => status).join(', '),
      'agents that acted': steps.flatMap(({ role, transcript }) => (transcript ? role : [])).join(', '),
    }
  })
  expect(found).to.deep.equal(table.hashes())
})
