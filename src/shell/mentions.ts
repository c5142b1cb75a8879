// Files that a command is given other than as the plain input of a known reader.
import { argumentsOf, familyOf, leadingOptions, valuesOf } from './arguments.js'
import { type Command, rewrite, setOf, type Word } from './command-line.js'
import { launchesOf } from './launchers.js'
import type { Invocation } from './search.js'

/** Sourcing one of these selects a toolchain, which is no more a read than running a script is. */
const TOOLCHAIN_SET_UP =
  /(^|\/)(bin\/activate|nvm\.sh|conda\.sh|asdf\.sh|sdkman-init\.sh|\.cargo\/env|\.(ba|z)shrc|\.(bash_|z)?profile)$/
/** The options with which a wrapper takes its settings or its input from a file. */
const WRAPPERS_INPUT = new Map(Object.entries({ xargs: ['-a', '--arg-file'], dotenv: ['-e'] }))
const BLIND = setOf('chmod chown chgrp source .')
const FILE_NAME = /^(?!\w+:\/\/)[^\s=]*(\/[^\s/]+|\.[a-z]\w*)$/i

/** The files that a command loads into the shell, an environment or a list of arguments. */
export function settingsFiles({ forms }: Command): Word[] {
  return forms.flatMap((form) => {
    const program = familyOf(form) ?? ''
    if (program === 'source' || program === '.')
      return form.slice(1, 2).filter(({ text }) => !TOOLCHAIN_SET_UP.test(text))
    const options = WRAPPERS_INPUT.get(program)
    if (options) return valuesOf(leadingOptions(form.slice(1), new Set(options)).flags, ...options)
    return argumentsOf(form).flags.flatMap(({ name, value, next }) =>
      name === '--env-file' ? (value ?? next ?? []) : [],
    )
  })
}

/** The arguments that look like files, as in `python show.py .env` and `curl -d @.env`. What is run is not one. */
export function mentionedFiles({ program, words, operands, flags }: Invocation): Word[] {
  if (BLIND.has(program)) return []
  const script = launchesOf(words)[0]?.words[0]
  const values = flags.flatMap(({ name, value }) => (value && !/^(-o|--out)/.test(name) ? value : []))
  return [...operands, ...values]
    .filter((word) => word.text !== script?.text && !word.shape)
    .map((word) => rewrite(word, (text) => text.replace(/^(\w+=)?@|^file:\/\//, '')))
    .filter(({ text }) => FILE_NAME.test(text))
}
