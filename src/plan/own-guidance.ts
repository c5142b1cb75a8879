import { posix } from 'node:path'
import { findGuidance } from '../agent/guidance/find.js'
import type { Plan } from './plan.js'

/**
 * The guidance that a clone of this repository would hold just where the plan installs it. The clone leaves it
 * out, so that the copy under test is the only one, and an experiment can vary it.
 */
export function guidanceInPlace({ steps, options, guidanceRoot, subfolder }: Plan): string[] {
  const alike = (path: string) => path.replace('.agents/', '.claude/')
  const named = steps.flatMap(({ part }) =>
    part.by === 'set-up' && part.setUp.kind === 'guidance' ? [part.setUp] : [],
  )
  return [...options.guidance.map((path) => ({ path, at: undefined })), ...named]
    .flatMap(({ path, at }) => findGuidance(guidanceRoot, path, at))
    .filter(
      ({ source, path, imported }) =>
        !imported && [source, posix.join(subfolder, source)].map(alike).includes(alike(path)),
    )
    .map(({ source }) => source)
}
