import { defineConfig } from 'vitest/config'
import quick from '../../vitest.config.js'

export default defineConfig({
  test: { ...quick.test, include: ['test/**/*.clients.js'], maxWorkers: 3 },
})
