import type { Env } from '../options/options.js'

const SECRET_NAME =
  /(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|PAT|AUTH)(_|$)|(TOKEN|SECRET|PASSWORD)$/i
/** These name a secret's place or kind, such as `SSH_AUTH_SOCK` or `GIT_CONFIG_KEY_0`. */
const ABOUT_A_SECRET = /_(FILE|PATH|DIR|SOCK|URL|URI|NAME|TYPE)$|^GIT_CONFIG_KEY_/i
/** Narrow enough to leave out a Base64 key that begins with a slash. */
const PATH = /^(~|\.{1,2}|\/[a-z]{3,}|\/Users)\/[\w./ -]+$/
const URL_PASSWORD = /^[a-z][a-z0-9+.-]*:\/\/[^/:@\s]*:([^/@\s]+)@/i

/** A placeholder such as `test`, `not-needed` or `12345678` also occurs in ordinary text, and guards nothing. */
function looksSecret(value: string): boolean {
  if (value.length < 8 || PATH.test(value)) return false
  if (value.length >= 20 || /^sk-.{9}/.test(value)) return true
  return !/^[\d.]+$/.test(value) && !/^[A-Z]?[a-z]+([-_ .][a-z]+)?$|^[A-Z_]+$/.test(value)
}

const escaped = (text: string) => JSON.stringify(text).slice(1, -1)

function secretsOf(env: Env): Map<string, string> {
  const secrets = new Map<string, string>()
  for (const [name, value = ''] of Object.entries(env)) {
    const named = SECRET_NAME.test(name) && !ABOUT_A_SECRET.test(name)
    const secret = named ? value.trim() : URL_PASSWORD.exec(value)?.[1]
    if (!secret || !looksSecret(secret)) continue
    // A tool's output may itself be JSON, and is then escaped twice in an event.
    for (const form of [secret, escaped(secret), escaped(escaped(secret))]) {
      secrets.set(form, `[redacted ${name.replace(/\W/g, '_')}]`)
    }
  }
  return secrets
}

function isJson(text: string): boolean {
  try {
    return typeof JSON.parse(text) === 'object'
  } catch {
    return false
  }
}

/** Replaces the values of keys and other secret variables, in plain text or in JSON, which stays valid. */
export function redactor(env: Env): (text: string) => string {
  const secrets = [...secretsOf(env)].sort(([a], [b]) => b.length - a.length)
  const holdsSecret = (text: string) => secrets.some(([secret]) => text.includes(secret))
  const redact = (text: string) =>
    secrets.reduce((rest, [secret, label]) => rest.replaceAll(secret, label), text)
  return (text) => {
    if (!holdsSecret(text)) return text
    if (!isJson(text)) return redact(text)
    // String by string, since a match in the raw text could begin inside an escape or span a quote.
    return JSON.stringify(JSON.parse(text), (_, value: unknown) => {
      if (typeof value === 'string') return redact(value)
      if (typeof value !== 'object' || value === null || Array.isArray(value)) return value
      return Object.fromEntries(Object.entries(value).map(([key, each]) => [redact(key), each]))
    })
  }
}
