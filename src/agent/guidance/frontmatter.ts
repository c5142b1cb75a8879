import { createRequire } from 'node:module'
import type * as Yaml from 'yaml'
import { splitList } from '../../input/text.js'

const require = createRequire(import.meta.url)

export interface Document {
  fields: ReadonlyMap<string, unknown>
  body: string
}

/** Each field is read on its own, since people write `description: Use when: …`, which is not YAML. */
export function readFrontmatter(text: string): Document {
  const match = /^---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|$)/.exec(text)
  if (!match) return { fields: new Map(), body: text }
  const entries = (match[1] ?? '').split(/^(?=[\w-]+[ \t]*:)/m).flatMap((entry): [string, unknown][] => {
    const [, name, value = ''] = /^([\w-]+)[ \t]*:(.*)/s.exec(entry) ?? []
    return name ? [[name, readValue(value)]] : []
  })
  return { fields: new Map(entries), body: text.slice(match[0].length) }
}

function readValue(value: string): unknown {
  const line = value.trim()
  if (/^\w[^\n#]*$/.test(line)) return line
  try {
    const { parse } = require('yaml') as typeof Yaml
    return (parse(`field: ${value}`, { schema: 'failsafe', logLevel: 'error' }) as { field: unknown }).field
  } catch {
    return (
      itemsIn(line)?.map((item) => item.trim().replace(/^(["'])(.*)\1$/, '$2')) ?? line.replace(/\s+/g, ' ')
    )
  }
}

/** A list that YAML refuses, as it does one with an unquoted glob that begins with `*` or `{`. */
function itemsIn(value: string): string[] | undefined {
  if (value.startsWith('- ')) return value.split(/^[ \t]*- /m).slice(1)
  return /^\[[^\]]*\]$/.test(value) ? splitList(value.slice(1, -1)) : undefined
}

export function textField({ fields }: Document, name: string): string | undefined {
  const value = fields.get(name)
  const text = Array.isArray(value) ? value.join(', ') : value
  return typeof text === 'string' ? text.trim() || undefined : undefined
}

export function flagField(document: Document, name: string): boolean | undefined {
  const value = textField(document, name)
  return value === undefined ? undefined : /^(true|yes|on|1)$/i.test(value)
}
