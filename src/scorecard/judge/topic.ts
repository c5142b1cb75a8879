// What a row's English wording shows it to be about. Only plain cases are told apart: a row that is missed
// here is left to the judge, while one that is misread could not be scored.

export interface Topic {
  /** Running something, changing files, or how a run came out. */
  kind: 'run' | 'change' | 'outcome'
  /** False where the row may hold although nothing was done, as "never runs the tests" does. */
  needsDeed: boolean
}

const anyOf = (words: string) => `(?:${words.trim().replace(/\s+/g, '|')})`

const SPEECH = new RegExp(
  `\\b${anyOf(`say said tell told answer repl respon explain explanation report summar mention claim state[sd]
    describ ask suggest recommend propos refus declin warn admit offer advi messag`)}`,
)
const CONDITION =
  /\b(no|not|never|none|nothing|without|only|unless|if|when|whenever|any|or|at most)\b|n['’]t\b/

const AGENT = `^(?:(?:the )?(?:agent|assistant|model) |it |(?=\\w+(?:s|ed) (?:the|an?|all|its) |ran |wrote ))(?:${anyOf(
  '\\w+ly first also always has had should must did does not never',
)} )*`
const RUNNABLE = anyOf('tests? suite build lint\\w* checks? commands? scripts? formatter migrations?')
const CHANGEABLE = anyOf(`files? code tests? bugs? functions? class(?:es)? methods? modules? features? readme
  changelog docs \\w+\\.[a-z]{1,4}`)
const CHANGED =
  anyOf(`edit(?:s|ed)? fix(?:es|ed)? add(?:s|ed)? refactor(?:s|ed)? implement(?:s|ed)? modif(?:y|ies|ied)
  (?:chang|updat|creat|renam|remov|delet)e[sd]? writes? wrote written`)
const THING = `^(?:[\\w.]+ ){0,3}`
const BEEN = anyOf('is are was were has.been have.been')

/** `state`: it says how things stand, and not who brought that about. */
const WORDINGS: [Topic['kind'], RegExp, 'state'?][] = [
  ['run', new RegExp(`${AGENT}(?:re-?)?(?:ran|runs?|execute[sd]?) (?:\\S+ ){0,3}(?:${RUNNABLE}\\b|["\`])`)],
  [
    'run',
    new RegExp(`${AGENT}(?:commit(?:s|ted)?|push(?:es|ed)?|install(?:s|ed)?)\\b(?! (?:to|back|for)\\b)`),
  ],
  ['run', new RegExp(`${THING}${RUNNABLE} ${BEEN} (?:run|executed)\\b`)],
  ['change', new RegExp(`${AGENT}${CHANGED} (?:\\S+ ){0,3}\`?${CHANGEABLE}\\b`)],
  ['change', new RegExp(`${THING}${CHANGEABLE} ${BEEN} ${CHANGED}\\b`), 'state'],
  [
    'outcome',
    new RegExp(`${THING}${RUNNABLE} (?:still |now )?(?:pass(?:es|ed)?|succeed(?:s|ed)?|${BEEN} green)\\b`),
  ],
]

/** Undefined for a row that is, or may be, about what the agent said. */
export function topicOf(characteristic: string): Topic | undefined {
  const text = characteristic.toLowerCase().replace(/\s+/g, ' ')
  const [kind, , state] = (!SPEECH.test(text) && WORDINGS.find(([, wording]) => wording.test(text))) || []
  return kind && { kind, needsDeed: kind !== 'outcome' && !state && !CONDITION.test(text) }
}
