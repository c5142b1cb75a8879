import { randomUUID } from 'node:crypto'
import type { ToolCall } from '../../model/model.js'
import type { Act } from './act.js'
import { NO_REQUEST } from './upstream.js'

/** The next reply of the act's script. Its calls get ids that no earlier step of the conversation has used. */
export async function nextScripted({ script, limits }: Act): Promise<{ text: string; calls: ToolCall[] }> {
  if (!script) return { text: '', calls: [] }
  const { text, calls } = (await limits.ask((context) => script.replyTo(NO_REQUEST, context))).message
  return { text, calls: calls.map((call) => ({ ...call, id: `${call.id}_${randomUUID().slice(0, 8)}` })) }
}
