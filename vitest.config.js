import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.{js,ts}'],
    globalSetup: ['test/support/build-first.js'],
    testTimeout: 120_000,
    hookTimeout: 300_000,
  },
})
