import type { Usage } from '../transcript/events.js'
import type { Cast } from './model.js'
import { vendorOf } from './providers.js'

/** Models that are newer than the price list, and the listed model whose price each is given. */
const PRICED_LIKE: Record<string, string> = {
  'claude-opus-5-6': 'claude-opus-5-5',
  'claude-sonnet-5-6': 'claude-sonnet-5-5',
}

let priceList: Promise<typeof import('@pydantic/genai-prices')> | undefined

/** US dollars for one call, by the model that the provider reported or else the one asked for. */
export async function priceOf(
  cast: Cast,
  reportedModel: string | undefined,
  usage: Usage,
): Promise<number | undefined> {
  if (cast.provider === 'script') return 0
  const providerId = vendorOf(cast.provider).pricedAs
  if (!providerId) return undefined
  const { calcPrice } = await (priceList ??= import('@pydantic/genai-prices'))
  const tokens = {
    input_tokens: usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens,
    cache_read_tokens: usage.cacheReadTokens,
    cache_write_tokens: usage.cacheWriteTokens,
    output_tokens: usage.outputTokens,
  }
  for (const id of [reportedModel, cast.id].flatMap((id) => (id ? [id, PRICED_LIKE[id]] : []))) {
    const price = id && calcPrice(tokens, id, { providerId })
    if (price) return price.total_price
  }
  return undefined
}
