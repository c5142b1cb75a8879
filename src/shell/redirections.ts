import type { Redirection as Node } from 'unbash'
import { fileAccessOf, type Redirection, unknownWord } from './command-line.js'
import type { Setting } from './state.js'
import { expand, type Expander } from './words.js'

export function readRedirections(nodes: readonly Node[], shell: Expander): Redirection[] {
  return nodes.map((node) => {
    const source = node.type === 'HereDoc' ? node.body : node.target
    const [target = unknownWord('')] = source ? expand(source, shell, node.type !== 'Redirect') : []
    const descriptor = node.descriptor?.type === 'FileDescriptor' ? node.descriptor.value : undefined
    return { operator: node.operator === '<<-' ? '<<' : node.operator, descriptor, target }
  })
}

/** The setting of a command once its streams are redirected. */
export function redirected(setting: Setting, redirections: readonly Redirection[]): Setting {
  const result = { ...setting }
  let isOutputShown = !setting.isPiped
  for (const redirection of redirections) {
    const { operator, descriptor, target } = redirection
    if (operator.startsWith('<')) {
      const isStream = target.text.startsWith('/dev/fd/')
      result.input = operator.startsWith('<<') ? target : isStream ? unknownWord('') : undefined
      result.upstream = undefined
    } else if (!fileAccessOf(redirection)) {
      if (descriptor === 2) result.isMuted = target.text !== '1' || !isOutputShown
    } else {
      if (descriptor === 2 || operator.includes('&')) result.isMuted = true
      if ((descriptor ?? 1) !== 1) continue
      result.isPiped = target.text.startsWith('/dev/fd/')
      isOutputShown = false
    }
  }
  return result
}
