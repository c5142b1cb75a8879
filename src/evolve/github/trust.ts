export const INPUT_LABEL = 'agent-input'
export const APPROVED_LABEL = 'agent-approved'

/** Null for an account that was deleted. */
type Actor = { __typename: string; login: string } | null

type Event =
  | { __typename: 'LabeledEvent'; createdAt: string; actor: Actor; label: { name: string } }
  | { __typename: 'RenamedTitleEvent'; createdAt: string }

export interface Issue {
  number: number
  title: string
  /** As it is shown, without HTML comments and whatever else a reader of the page would not see. */
  bodyText: string
  state: string
  /** Of the body. The REST API has only a time that every comment and label moves. */
  lastEditedAt: string | null
  author: Actor
  labels: { nodes: { name: string }[] }
  timelineItems: { nodes: (Event | null)[] }
}

/** One query gives the text and its history, so no edit can come between the check and the reading. */
export const ISSUE_QUERY = `query ($owner: String!, $repo: String!, $number: Int!) {
  repository(owner: $owner, name: $repo) {
    issue(number: $number) {
      number title bodyText state lastEditedAt
      author { __typename login }
      labels(first: 100) { nodes { name } }
      timelineItems(last: 100, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) {
        nodes {
          __typename
          ... on LabeledEvent { createdAt actor { __typename login } label { name } }
          ... on RenamedTitleEvent { createdAt }
        }
      }
    }
  }
}`

/** Why the issue may not be taken up, or undefined if it may. */
export async function objectionTo(
  issue: Issue,
  canWrite: (login: string) => Promise<boolean>,
): Promise<string | undefined> {
  const has = (label: string) => issue.labels.nodes.some(({ name }) => name.toLowerCase() === label)
  // An app's login may also be some person's.
  const isWriter = async (actor: Actor) => actor?.__typename === 'User' && canWrite(actor.login)
  if (issue.state !== 'OPEN') return 'it is closed'
  if (has(INPUT_LABEL) && (await isWriter(issue.author))) return undefined
  if (!has(APPROVED_LABEL))
    return `its author cannot write to the repository, and it is not ${APPROVED_LABEL}`
  const events = issue.timelineItems.nodes
  const approval = events.findLast(
    (event) => event?.__typename === 'LabeledEvent' && event.label.name.toLowerCase() === APPROVED_LABEL,
  )
  if (approval?.__typename !== 'LabeledEvent' || !(await isWriter(approval.actor)))
    return `${APPROVED_LABEL} was not applied by someone who can write to the repository`
  const renamings = events.flatMap((event) =>
    event?.__typename === 'RenamedTitleEvent' ? event.createdAt : [],
  )
  // Times are in whole seconds, so an edit in the second of the approval may have followed it.
  const isEarlier = (time: string | null) =>
    time === null || Date.parse(time) < Date.parse(approval.createdAt)
  if ([issue.lastEditedAt, ...renamings].every(isEarlier)) return undefined
  return `it was edited after it was approved; read it, and apply ${APPROVED_LABEL} again`
}
