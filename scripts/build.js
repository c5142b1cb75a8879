import { rm } from 'node:fs/promises'
import { build } from 'esbuild'
import { glob } from 'tinyglobby'

await Promise.all((await glob('dist/**/*.js')).map((file) => rm(file)))

// A few bundles load several times faster than one file a module. Shared chunks keep each module single.
await build({
  entryPoints: {
    index: 'src/index.ts',
    cli: 'src/cli/main.ts',
    plugin: 'src/cucumber/plugin.ts',
    support: 'src/cucumber/support.ts',
    'ts-node': 'src/cucumber/ts-node.ts',
  },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  logLevel: 'warning',
})
