import type { AssistantMessage, Message, ToolAnswer } from '../../model/model.js'

const CHARS_PER_TOKEN = 4
const TRIMMED = '[This result was removed to save room. Make the call again if you need it.]'
/** Trimming spoils the provider's cache, so it goes well below the limit and is seldom needed. */
const TRIM_TO = 0.75

/** The messages so far, which any provider would accept at any moment. None changes once it is added. */
export class Conversation {
  constructor(public messages: Message[] = []) {}

  /** Some servers insist that roles alternate, so words that follow the user's join them. */
  tell(text: string): void {
    const last = this.messages.at(-1)
    if (last?.role === 'user') this.messages.splice(-1, 1, { role: 'user', text: `${last.text}\n\n${text}` })
    else this.messages.push({ role: 'user', text })
  }

  /** Each call counts as interrupted until `answer` says otherwise. */
  hear(message: AssistantMessage): void {
    const isEmpty = message.calls.length === 0 && message.text.trim() === ''
    this.messages.push(isEmpty ? { role: 'assistant', text: '(no reply)', calls: [] } : message)
    const answers = message.calls.map(({ id }) => ({
      id,
      output: 'The call was interrupted.',
      isError: true,
    }))
    if (answers.length > 0) this.messages.push({ role: 'tool', answers })
  }

  /** Answers the call at this position in the last reply. */
  answer(position: number, answer: ToolAnswer): void {
    const at = this.messages.findLastIndex(({ role }) => role === 'tool')
    const message = this.messages[at]
    if (message?.role === 'tool')
      this.messages[at] = { role: 'tool', answers: message.answers.with(position, answer) }
  }

  /** Past `tokens`, drops the output of the oldest tool results. The latest always stay. */
  trimTo(tokens: number): void {
    let chars = JSON.stringify(this.messages).length
    if (chars <= tokens * CHARS_PER_TOKEN) return
    const trim = (answer: ToolAnswer): ToolAnswer => {
      const gain = answer.output.length - TRIMMED.length
      if (gain <= 0 || chars <= tokens * CHARS_PER_TOKEN * TRIM_TO) return answer
      chars -= gain
      return { ...answer, output: TRIMMED }
    }
    const latest = this.messages.findLastIndex(({ role }) => role === 'tool')
    this.messages = this.messages.map((message, at) =>
      message.role === 'tool' && at < latest ? { role: 'tool', answers: message.answers.map(trim) } : message,
    )
  }
}
