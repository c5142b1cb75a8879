import type { JsonSchema } from './model.js'

/** Strict structured output, at Anthropic and at OpenAI, wants every property required and no others allowed. */
export function objectOf(properties: Record<string, JsonSchema>): JsonSchema {
  return { type: 'object', properties, required: Object.keys(properties), additionalProperties: false }
}

export const listOf = (items: JsonSchema): JsonSchema => ({ type: 'array', items })
