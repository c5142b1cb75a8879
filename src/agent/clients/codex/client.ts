import { join } from 'node:path'
import { parseObject } from '../../../input/json.js'
import { Problem } from '../../../input/problem.js'
import { CodexStream } from '../../../transcript/formats/codex-stream.js'
import { type Fields, fieldsOf, stringOf } from '../../../transcript/formats/stream.js'
import { invocationIn, type Skill, skillNamed } from '../../guidance/skills.js'
import type { Act, Engagement } from '../act.js'
import type { Client } from '../agent.js'
import { refuseUnknownSkill } from '../../guidance/unknown-skill.js'
import { type Equipment, equipmentOf } from '../equipment.js'
import { openErrands } from '../errands.js'
import { filesOf, programOf, versionOf } from '../installed.js'
import { ClientProcess } from '../process.js'
import { type Answer, type Asked, openRelay, OVER, type Route } from '../relay.js'
import { forward } from '../upstream.js'
import { furnish } from './config.js'
import { Prompter } from './prompter.js'
import { Scribe } from './scribe.js'

const EXEC = ['exec', '--json', '--skip-git-repo-check', '--dangerously-bypass-hook-trust']

/** One `codex exec` process for each prompt, which resumes the thread of the one before. */
export class Codex implements Client {
  private readonly stream = new CodexStream()
  private readonly closers: (() => unknown)[] = []
  private equipment?: Equipment
  private process?: ClientProcess
  private thread?: string
  private current!: { scribe: Scribe; prompter?: Prompter; hasAsked?: boolean }
  private handled: Promise<unknown> = Promise.resolve()

  constructor(
    private readonly engagement: Engagement,
    private readonly folder: string,
  ) {}

  async start(prompt: string, act: Act): Promise<void> {
    const { engagement, folder } = this
    const { brief, backstage } = engagement
    const { workspace } = brief
    if (!workspace || brief.tools?.length)
      throw new Problem('Codex plays only When steps.', 'Use another harness here.')
    const scribe = new Scribe(act, workspace)
    // Until this process says otherwise, its stream is cut short.
    this.stream.read({ type: 'turn.started' })
    this.current = { scribe, prompter: act.script && new Prompter(scribe) }
    const input = brief.setting ? withMention(prompt, scribe.guidance.skills) : prompt
    act.record({
      type: 'client',
      name: 'codex',
      version: (await versionOf('codex', backstage.env)) ?? 'unknown',
    })
    this.equipment = equipmentOf(engagement, folder)
    if (this.closers.length === 0) await this.open()
    const program = programOf('codex', backstage.env)
    const argv = [
      ...[...furnish(folder, brief, this.equipment.mcpServers), program, ...EXEC],
      ...(brief.output ? ['--output-schema', join(folder, 'output.json')] : []),
      ...(this.thread ? ['resume', this.thread, '-'] : ['-']),
    ]
    const env = { NO_PROXY: '127.0.0.1', no_proxy: '127.0.0.1' }
    const launch = await workspace.launch(argv, { env, readOnly: [folder, ...filesOf(program)] })
    this.process = new ClientProcess(
      launch,
      (record) => void this.inTurn(() => this.handle(record)).catch(act.fail),
    )
    this.process.input.end(input)
    void this.process.exited.then((how) =>
      this.inTurn(() => Promise.resolve(act.end(this.stream.ending, how))),
    )
  }

  async stop(): Promise<void> {
    await this.process?.end()
    await Promise.all(this.closers.map((close) => close()))
  }

  private async open(): Promise<void> {
    this.closers.push(
      await openRelay(join(this.folder, 'socket'), this.routes(), () => this.current.scribe.act),
    )
    this.closers.push(await openErrands(this.folder, ({ command }) => this.equipment?.serverIn(command)))
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.handled.then(work)
    this.handled = done.catch(() => {})
    return done
  }

  private routes(): Map<string, Route> {
    const hook: Route = async ({ body }) => ({
      body: JSON.stringify(await this.inTurn(() => this.current.scribe.hook(body))),
    })
    return new Map([
      ['/responses', (asked, act) => this.respond(asked, act)],
      ['/hook', hook],
    ])
  }

  private async respond(asked: Asked, act: Act): Promise<Answer> {
    const { scribe, prompter, hasAsked } = this.current
    await this.handled
    this.current.hasAsked = true
    if (!hasAsked) act.record(...scribe.guidance.inRequest(asked.body))
    if (prompter) return prompter.answer(asked.body)
    const thread = stringOf(parseObject(String(asked.headers['x-codex-turn-metadata']))?.thread_id)
    const parent = thread && thread !== this.thread ? (scribe.parents.get(thread) ?? thread) : undefined
    if (!parent) await this.inTurn(() => scribe.recordFailedPatches())
    const limit = act.unloaded('loaded-by-client') ?? act.reached()
    if (limit) act.end(limit)
    if (act.isOver) return OVER
    const { answer, reply } = await forward(asked, act, this.engagement)
    await this.handled
    if (reply) act.record({ type: 'turn', model: reply.model, usage: reply.usage, usd: reply.usd, parent })
    return answer
  }

  private async handle(record: Fields): Promise<void> {
    const { scribe, prompter } = this.current
    if (record.type === 'thread.started') this.thread = stringOf(record.thread_id)
    const { tool, receiver_thread_ids: threads } = fieldsOf(record.item)
    for (const event of this.stream.read(record)) {
      if (tool === 'spawn_agent' && 'id' in event) scribe.parents.set(String(threads), event.id)
      // The relay knows the turns and their cost exactly.
      if (!prompter && event.type !== 'turn' && event.type !== 'usage') await scribe.record(event)
      if (event.type === 'result') prompter?.hear(event)
    }
    if (record.type === 'turn.completed' || record.type === 'turn.failed') scribe.act.expectFarewell()
  }
}

/** Codex invokes a skill with `$name`. */
function withMention(prompt: string, skills: readonly Skill[]): string {
  const { name, args } = invocationIn(prompt) ?? {}
  if (name === undefined) return prompt
  const skill = skillNamed(skills, name)
  if (skill) return `$${skill.aliases[0] ?? name} ${args}`.trim()
  refuseUnknownSkill(
    name,
    skills.map((known) => known.name),
  )
  return prompt
}
