export const ROLES = ['Given', 'When', 'Then', 'Finally'] as const
export type Role = (typeof ROLES)[number]

export const PROVIDERS = [
  'anthropic',
  'moonshot',
  'dashscope',
  'openai',
  'groq',
  'custom',
  'ollama',
  'claude-code',
  'script',
] as const
export type Provider = (typeof PROVIDERS)[number]

export const HARNESSES = ['builtin', 'claude-code', 'codex'] as const
export type HarnessName = (typeof HARNESSES)[number]

export const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'] as const
export type Effort = (typeof EFFORTS)[number]

export type Env = Readonly<Record<string, string | undefined>>

export interface Limits {
  /** Model calls in one step. Default: 75. */
  turns: number
  /** Seconds in one step, less time spent queueing or backing off. Default: 900. */
  seconds: number
  /** US dollars in one step. Default: 5. */
  stepUsd: number
  /** US dollars in the whole run. Default: 100. */
  runUsd: number
  /** Tokens in one step. This also binds a model with no known price. Default: none. */
  tokens?: number
}

export interface SandboxOptions {
  /** Lets commands reach the network. Default: only the sandbox's own loopback. */
  network: boolean
  /** Names of environment variables to pass in. */
  env: string[]
  /** Paths outside the workspace that commands may write. */
  writable: string[]
}

/** The options in force: defaults and overrides applied. Plain data, so that it can be sent to a worker. */
export interface Options {
  /** Only the roles that the user cast. The provider has a default for the others. */
  models: Partial<Record<Role, string>>
  provider: Provider
  harness: HarnessName
  effort?: Effort
  guidance: string[]
  trials: number
  minScore: number
  concurrency: number
  limits: Limits
  sandbox: SandboxOptions | 'off'
  only?: string
}

export const DEFAULTS: Options = {
  models: {},
  provider: 'anthropic',
  harness: 'builtin',
  guidance: [],
  trials: 1,
  minScore: 70,
  concurrency: 32,
  limits: { turns: 75, seconds: 900, stepUsd: 5, runUsd: 100 },
  sandbox: { network: false, env: [], writable: [] },
}
