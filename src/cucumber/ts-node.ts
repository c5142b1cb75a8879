// Loaded only where a project has TypeScript support code: as a loader for ES modules, or required for CommonJS.
import { createRequire } from 'node:module'
import type * as TsNode from 'ts-node'

const require = createRequire(import.meta.url)
const { createEsmHooks, register } = require('ts-node') as typeof TsNode

const service = register({
  // Type errors are the editor's business, and checking would add seconds to every run.
  transpileOnly: true,
  // The project's own TypeScript may be one that ts-node cannot drive.
  compiler: require.resolve('typescript'),
  experimentalResolver: true,
  compilerOptions: {
    module: 'nodenext',
    moduleResolution: 'nodenext',
    target: 'es2022',
    ignoreDeprecations: '6.0',
    // Nothing is written, and TypeScript 6 would ask for a rootDir to go with ts-node's outDir.
    rootDir: '/',
  },
})

export const { resolve, load } = createEsmHooks(service) as Record<'resolve' | 'load', unknown>
