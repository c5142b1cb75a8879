import type { CallEvent } from '../events.js'
import { type Fields, stringOf } from './stream.js'

type Named = Pick<CallEvent, 'tool' | 'input'>
type Translation = (input: Fields) => Named[] | undefined

function firstOf(input: Fields, names: string): string | undefined {
  return names
    .split(' ')
    .map((name) => stringOf(input[name]))
    .find((value) => value !== undefined)
}

function quoted(word: unknown): string {
  return /^[\w./=:@-]+$/.test(String(word)) ? String(word) : `'${String(word).replaceAll("'", `'\\''`)}'`
}

/** Renames a tool, and gives each of its fields the first value found under any of the other names. */
function renamed(tool: string, fields: Record<string, string>): Translation {
  return (input) => {
    const found = Object.entries(fields).map(([field, names]) => [field, firstOf(input, names)] as const)
    if (found[0]?.[1] === undefined) return undefined
    const taken = new Set(Object.values(fields).flatMap((names) => names.split(' ')))
    const rest = Object.entries(input).filter(([name]) => !taken.has(name))
    return [
      { tool, input: Object.fromEntries([...found.filter(([, value]) => value !== undefined), ...rest]) },
    ]
  }
}

const file_path = 'file_path filePath path absolute_path target_file'
const path = 'path dir_path'
const read = renamed('Read', { file_path })
const write = renamed('Write', { file_path, content: 'content file_text contents' })
const edit = renamed('Edit', {
  file_path,
  old_string: 'old_string oldString old_str',
  new_string: 'new_string newString new_str',
})

const bash: Translation = (input) => {
  const words = Array.isArray(input.command) ? input.command.map(quoted).join(' ') : undefined
  const line = words ?? firstOf(input, 'command cmd keystrokes raw_action')?.trimEnd()
  if (line === undefined) return undefined
  const workdir = firstOf(input, 'workdir dir_path directory cwd')
  return [{ tool: 'Bash', input: { command: line, ...(workdir && { workdir }) } }]
}

const editor: Translation = ({ command, ...input }) =>
  (command === 'view' ? read : command === 'create' ? write : edit)(input)

const patch: Translation = (input) => {
  const sections = firstOf(input, 'input patch patchText')?.split(/^(?=\*\*\* (?:Add|Update|Delete) File: )/m)
  return sections?.flatMap((diff) =>
    [...diff.matchAll(/^\*\*\* (Add File|Update File|Delete File|Move to): (.+)/gm)].map(
      ([, kind, file]) => ({
        tool: kind === 'Add File' || kind === 'Move to' ? 'Write' : 'Edit',
        input: { file_path: file?.trim(), diff },
      }),
    ),
  )
}

const readMany: Translation = ({ paths, include }) =>
  [paths ?? include ?? []].flat().map((file) => ({ tool: 'Read', input: { file_path: file } }))

const FAMILIES: [names: string, Translation][] = [
  [
    'bash execute_bash bash_command shell shell_command local_shell exec_command run_shell_command terminal run_terminal_cmd execute_command run_command swe_agent_action developer__shell',
    bash,
  ],
  ['execute_ipython_cell', ({ code }) => bash({ command: ['python', '-c', code] })],
  ['str_replace_editor str_replace_based_edit_tool file_editor developer__text_editor', editor],
  ['read read_file view_file', read],
  ['read_many_files', readMany],
  ['write write_file write_to_file create_file', write],
  ['edit edit_file replace replace_in_file search_replace', edit],
  ['apply_patch', patch],
  [
    'grep grep_search search_file_content',
    renamed('Grep', { pattern: 'pattern query', path, glob: 'glob include' }),
  ],
  ['glob', renamed('Glob', { pattern: 'pattern', path })],
  [
    'list ls list_dir list_directory',
    (input) => [{ tool: 'Glob', input: { pattern: '*', path: firstOf(input, path) ?? '.' } }],
  ],
  ['skill activate_skill', renamed('Skill', { skill: 'skill name' })],
  ['web_search google_web_search', renamed('WebSearch', { query: 'query' })],
  ['webfetch web_fetch', renamed('WebFetch', { url: 'url prompt' })],
]
const TRANSLATIONS = new Map(
  FAMILIES.flatMap(([names, to]) => names.split(' ').map((name) => [name, to] as const)),
)

/** Another agent's call as Claude Code would have made it. A tool that is not known keeps its name. */
export function asClaudeCalls(tool: string, input: Fields): Named[] {
  const calls = TRANSLATIONS.get(tool)?.(input)
  return calls?.length ? calls : [{ tool, input }]
}
