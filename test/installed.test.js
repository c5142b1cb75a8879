import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { NODE_PACKAGE, packInto } from '../scripts/pack.js'
import { writeFiles } from './support/folders.js'
import { configWith, inRoles, projectAt, running, serverWith } from './support/project.js'
import { needs } from './support/tools.js'

const MODELS = { Given: 'claude-given', When: 'claude-when', Then: 'claude-then', Finally: 'claude-finally' }

const FILES = {
  'package.json': '{ "type": "module", "private": true }',
  'cucumber.js': configWith({ models: MODELS, recordings: 'off' }),
  'features/a.feature': `Feature: Installed
  Scenario Outline: Writes <name>
    Given the notes are tidy
    When an agent works
    Then the file "made.txt" exists
    And the file "<name>" exists
    And the workspace has 1 text file
    And the work is good
    Finally the notes are removed
    Examples:
      | name      |
      | made.txt  |
      | other.txt |

  Scenario: In step
    Given a plain step
    Then the command "true" succeeds`,
  'step-definitions/steps.ts': `import assert from 'node:assert'
import { readdirSync } from 'node:fs'
import { Given } from '@cucumber/cucumber'
import { Then } from 'cucumber-rehearsal'
Given('a plain step', () => {})
Then('the workspace has {int} text file', function (count: number) {
  assert.equal(readdirSync(this.workspace).filter((name) => name.endsWith('.txt')).length, count)
})`,
}

const root = mkdtempSync(join(tmpdir(), 'installed-'))
const npm = (cwd, ...args) => execFileSync('npm', args, { cwd, encoding: 'utf8', stdio: 'pipe' })
let tarball

beforeAll(() => void (tarball = packInto(join(root, 'copy'))))
afterAll(() => rmSync(root, { recursive: true, force: true }))

describe.each([
  ['Cucumber 12.9 on this Node', ['@cucumber/cucumber@12.9'], undefined],
  [
    'Cucumber 13 on Node 24',
    ['@cucumber/cucumber@13', `${NODE_PACKAGE}@24`],
    `node_modules/${NODE_PACKAGE}/bin/node`,
  ],
])('the packed tarball with %s', (name, packages, node) => {
  const folder = join(root, `${name} [a (b)]`)

  beforeAll(() => {
    writeFiles(folder, FILES)
    npm(folder, 'install', '--prefer-offline', '--no-audit', '--no-fund', tarball, ...packages)
  })

  test.for([[[]], [['--parallel', '2']]])(
    'plays each role on its own model, with %j',
    async ([args], context) => {
      needs(context, 'bwrap')
      const server = await serverWith(inRoles(running('touch made.txt')))
      const project = projectAt(folder, node && join(folder, node))
      const run = await project.cucumber(args, server.env)

      expect(run.verdicts, run.output).toEqual(['passed', 'failed', 'passed'])
      expect(run.statuses(1)).toEqual(['passed', 'passed', 'passed', 'failed', 'passed', 'passed', 'passed'])
      expect(run.stepsOf(0).flatMap(({ model }) => model ?? [])).toEqual(Object.values(MODELS))
      expect(server.requests).toHaveLength(10)
      expect(
        server.requests.every(({ body, headers }) => body.stream && /^Anthropic/.test(headers['user-agent'])),
      ).toBe(true)
      expect(project.leftBehind()).toEqual([])
    },
  )

  test('has working commands', async () => {
    const project = projectAt(folder, node && join(folder, node))
    const checked = await project.rehearse(['check'], {
      ANTHROPIC_API_KEY: 'sk-dummy',
      REHEARSAL_SANDBOX: 'off',
    })
    expect(checked.output).toContain('3 scenarios, no problems.')
    await project.cucumber(['--name', 'In step'])
    expect((await project.rehearse(['report'])).code).toBe(0)
    expect(project.read('reports/index.html')).toContain('<html')
  })
})
