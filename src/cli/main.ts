#!/usr/bin/env node
import { Command, CommanderError } from 'commander'
import { version } from '../input/package.js'
import { Problem } from '../input/problem.js'

// Each command's module is imported when it runs, so that `--help` stays quick. It returns the exit code.
const program = new Command('rehearse')
  .description('Regression tests for the guidance that coding agents follow.')
  .version(version)
  .showHelpAfterError('Add --help to see the usage.')
  .exitOverride()

try {
  await program.parseAsync()
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2
  else {
    console.error(error instanceof Problem ? error.message : error)
    process.exitCode = 2
  }
}
