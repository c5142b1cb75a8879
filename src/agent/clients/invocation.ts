import { Problem } from '../../input/problem.js'
import { didYouMean } from '../../input/suggest.js'
import { statOf } from '../files.js'

/** Throws a Problem for a prompt that begins with an unknown `/name`, unless that is a folder such as /tmp. */
export function refuseUnknownSkill(name: string, known: readonly string[]): void {
  if (name === 'workspace' || statOf(`/${name}`)) return
  const remedy = known.length > 0 ? didYouMean(name, known) : 'Install it with: Given the guidance "path".'
  throw new Problem(`the prompt invokes /${name}, but there is no such skill.`, remedy)
}
