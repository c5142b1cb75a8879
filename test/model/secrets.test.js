import fc from 'fast-check'
import { expect, test } from 'vitest'
import { redactor } from '../../src/model/secrets.js'

test.each([
  ['ANTHROPIC_API_KEY', 'sk-ant-api03-AbC123xyz'],
  ['CUSTOM_API_KEY', 'hunter2hunter2'],
  ['OPENAI_API_KEY', 'sk-test-secret'],
  ['GITHUB_TOKEN', 'ghp_0123456789'],
  ['AWS_SECRET_ACCESS_KEY', '/Jalr/XUtnFEMIK7MDENGbPxRfiCYEXAMPLEKEY1'],
  ['PGPASSWORD', 'pa"ss\\w0rd$&'],
  ['npm_config__authToken', 'npm_AbCd1234'],
  ['DEPLOY_KEY', '-----BEGIN KEY-----\nAbC123\n-----END KEY-----'],
])('%s is hidden in text, in JSON and in JSON inside JSON', (name, value) => {
  const redact = redactor({ [name]: value })
  const label = `[redacted ${name}]`
  expect(redact(`a ${value} b ${value}`)).toBe(`a ${label} b ${label}`)
  expect(JSON.parse(redact(JSON.stringify({ [value]: [`x${value}`] })))).toEqual({ [label]: [`x${label}`] })
  expect(JSON.parse(redact(JSON.stringify({ output: JSON.stringify([value]) }))).output).toBe(`["${label}"]`)
})

test('the password in a URL is hidden', () => {
  const DATABASE_URL = 'postgres://me:s3cr3t-pass@db/app'
  expect(redactor({ DATABASE_URL })(DATABASE_URL)).toBe('postgres://me:[redacted DATABASE_URL]@db/app')
})

test.each([
  [
    'ANTHROPIC_API_KEY',
    ['', 'test', 'dummy', 'ollama', 'password', 'not-needed', 'test-key', 'EMPTY', '12345678'],
  ],
  ['MAX_THINKING_TOKENS', ['32000']],
  ['SSH_AUTH_SOCK', ['/tmp/ssh-XXXX1234/agent.99']],
  ['GOOGLE_APPLICATION_CREDENTIALS', ['/home/me/key.json']],
  ['GIT_AUTHOR_NAME', ['Some One With A Long Name']],
  ['PWD', ['/home/me/project-12']],
])('%s mangles no ordinary text', (name, values) => {
  for (const value of values) expect(redactor({ [name]: value })(`npm ${value} ran`)).toBe(`npm ${value} ran`)
})

test('JSON stays valid and loses the secret, whatever stands around it', () => {
  const noise = fc.string({
    unit: fc.constantFrom('n', '"', '\\', '\n', ',', ':', 'u', '0', '}'),
    maxLength: 4,
  })
  const holds = fc.property(noise, noise, noise, (start, before, after) => {
    const secret = `n${start}Secr3t9x`.trim()
    const event = { a: `${before}${secret}${after}`, b: `\n${secret.slice(1)}`, at: 1 }
    const redacted = JSON.parse(redactor({ API_KEY: secret })(JSON.stringify(event)))
    expect(redacted.a).not.toContain(secret)
    expect(redacted).toMatchObject({ b: event.b, at: 1 })
  })
  fc.assert(holds, { seed: 1, numRuns: 500 })
})
