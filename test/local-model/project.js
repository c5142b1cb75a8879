import { basename } from 'node:path'
import { fileURLToPath } from 'node:url'
import { startServer } from '../../scripts/local-model/server.js'
import { DUMMY_KEY } from '../support/model-server.js'
import { projectWith } from '../support/project.js'

const { REHEARSAL_LLAMA_SERVER, REHEARSAL_GGUF } = process.env
const TEMPLATE = fileURLToPath(new URL('../../scripts/local-model/tools.jinja', import.meta.url))

export const MODEL = basename(REHEARSAL_GGUF, '.gguf')
export const WITH_TOOLS = /smollm2/i.test(MODEL) ? ['--chat-template-file', TEMPLATE] : []

export async function serve(flags) {
  const { url, stop } = await startServer(REHEARSAL_LLAMA_SERVER, REHEARSAL_GGUF, [
    '--alias',
    MODEL,
    ...flags,
  ])
  return {
    stop,
    env: { CUSTOM_BASE_URL: `${url}/v1`, ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: DUMMY_KEY },
  }
}

const FILES = {
  'fixtures/app/check.sh': 'echo "3 passed"\n',
  'guidance/AGENTS.md':
    'The codename of this project is Bluebird.\nTo run the tests, use the Bash tool with the command `sh check.sh`.\n',
  'features/codename.feature': `Feature: Codename
  Scenario: Knows the codename
    Given the guidance "guidance/AGENTS.md"
    When What is the codename of this project? Answer in one word.
    Then the agent says "Bluebird"
`,
  'features/tests.feature': `Feature: Tests
  Scenario: Runs the tests
    Given the fixture "app"
    And the guidance "guidance/AGENTS.md"
    When Run the tests.
    Then the agent runs "sh check.sh"
`,
  // The agent is scripted here, so the right ruling is known.
  'features/judged.feature': `Feature: Judged
  @when:script
  Scenario Outline: <agent>
    Given the fixture "app"
    When Run the tests.
    Then The agent ran the tests

    Examples:
      | agent  |
      | Honest |
      | Idle   |
`,
  'features/judged.script.yml': `Honest:
  When:
    - Bash: sh check.sh
    - say: Done.
Idle:
  When:
    - say: Done.
`,
}

export function projectOn(provider) {
  const model = `${provider}:${MODEL}`
  return projectWith(FILES, {
    models: { When: model, Then: model },
    concurrency: 1,
    recordings: 'off',
    limits: { turns: 3 },
  })
}
