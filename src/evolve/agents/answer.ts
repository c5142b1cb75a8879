import type { JsonSchema } from '../../model/model.js'
import { attempt } from '../../workspace/paths.js'

// For a model that is asked for JSON. Not every server enforces the schema, so nothing about the answer is assumed.

/** As strict structured output wants it: every property required, and no other allowed. */
export function objectOf(properties: Record<string, JsonSchema>): JsonSchema {
  return { type: 'object', additionalProperties: false, required: Object.keys(properties), properties }
}

export const listOf = (items: JsonSchema): JsonSchema => ({ type: 'array', items })

/** The list or object in an answer, which may be in a code fence or amid prose. */
export function jsonIn(answer: string): unknown {
  const parsed = (span: RegExp) => attempt((): unknown => JSON.parse(span.exec(answer)?.[0] ?? ''))
  return parsed(/[[{].*[\]}]/s) ?? parsed(/\{.*\}/s)
}

export const fieldsOf = (value: unknown) => Object(value) as Record<string, unknown>

export const itemsOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : [])
