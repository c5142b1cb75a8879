import { posix } from 'node:path'
import type { CallEvent, TranscriptEvent } from '../../../transcript/events.js'
import { type Fields, fieldsOf, stringOf } from '../../../transcript/formats/stream.js'
import type { Workspace } from '../../../workspace/workspace.js'
import type { Act } from '../act.js'
import { CodexGuidance } from './guidance.js'

/** Records one act of Codex's, with what its stream leaves out: changes, skills, subagents and blocked patches. */
export class Scribe {
  readonly guidance: CodexGuidance
  /** The call that started each subagent, by its thread. */
  readonly parents = new Map<string, string>()
  private readonly calls = new Map<string, CallEvent>()
  private readonly hooked = new Map<string, CallEvent[]>()
  private unclaimed: string[] = []

  constructor(
    readonly act: Act,
    readonly workspace: Workspace,
  ) {
    this.guidance = new CodexGuidance(workspace)
  }

  async record(event: TranscriptEvent): Promise<void> {
    if (event.type === 'call') this.calls.set(event.id, event)
    const call = event.type === 'result' && this.calls.get(event.id)
    if (!call) return this.act.record(event)
    const skills = this.guidance
      .inOutput(call.input, event.output)
      .map((skill) => ({ ...skill, parent: call.parent }))
    this.calls.delete(call.id)
    this.act.record({ ...event, parent: call.parent, changed: await this.changesBy(call) }, ...skills)
  }

  /** Answers the PreToolUse and PostToolUse hooks, which Codex waits for. */
  async hook(input: Fields): Promise<Fields> {
    const id = String(input.tool_use_id)
    if (input.hook_event_name === 'PostToolUse') {
      const output = stringOf(input.tool_response) ?? JSON.stringify(input.tool_response ?? '')
      for (const call of this.hooked.get(id) ?? []) {
        await this.record({ type: 'result', id: call.id, outcome: 'executed', output, isError: false })
      }
      return {}
    }
    const thread = stringOf(input.agent_id)
    const parent = thread && (this.parents.get(thread) ?? thread)
    const calls = callsIn(input).map((call, index): CallEvent => ({
      type: 'call',
      id: `${id}_${index}`,
      ...call,
      parent,
    }))
    const outside = calls
      .map(({ input }) => stringOf(input.file_path))
      .find((path) => input.tool_name === 'apply_patch' && path && !this.workspace.locate(path, 'write'))
    if (!parent && !outside) return {}
    this.hooked.set(id, calls)
    for (const call of calls) await this.record(call)
    if (!outside) return {}
    const output = `Permission denied: ${outside} is outside the folders that you may write.`
    for (const { id } of calls)
      await this.record({ type: 'result', id, outcome: 'blocked', output, isError: true })
    return {
      hookSpecificOutput: {
        hookEventName: 'PreToolUse',
        permissionDecision: 'deny',
        permissionDecisionReason: output,
      },
    }
  }

  /** One patch is a call for each file, so a file that another running call names is left for that one. */
  private async changesBy(call: CallEvent): Promise<string[]> {
    const { root, cwd } = this.workspace
    const named = [...this.calls.values()]
      .filter(
        ({ tool, input }) =>
          (tool === 'Write' || tool === 'Edit') && input.file_path !== call.input.file_path,
      )
      .map(({ input }) => posix.relative(root, posix.resolve(cwd, String(input.file_path))))
    const changed = [...new Set([...this.unclaimed, ...(await this.act.changes())])]
    this.unclaimed = this.act.script ? [] : changed.filter((path) => named.includes(path))
    return changed.filter((path) => !this.unclaimed.includes(path))
  }
}

function callsIn({ tool_name, tool_input, cwd }: Fields): Pick<CallEvent, 'tool' | 'input'>[] {
  const input = fieldsOf(tool_input)
  if (tool_name !== 'apply_patch') return [{ tool: String(tool_name), input }]
  const files = [
    ...String(input.command).matchAll(/^\*\*\* (Add File|Update File|Delete File|Move to): (.+)$/gm),
  ]
  return files.map(([, change, path = '']) => ({
    tool: change === 'Add File' ? 'Write' : 'Edit',
    input: { file_path: posix.resolve(String(cwd), path.trim()) },
  }))
}
