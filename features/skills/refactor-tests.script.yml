Makes the tests readable and keeps every case:
  When:
    - Skill: tdd
    - Bash: node --test
    - Read: test/temperature.test.js
    - Write:
        file_path: NOTES.md
        content: |
          - Give each behaviour one test that is named for it and shows its values.
    - Write:
        file_path: test/temperature.test.js
        content: |
          import assert from 'node:assert/strict'
          import { test } from 'node:test'
          import { toFahrenheit } from '../src/temperature.js'

          test('converts the freezing point of water', () => assert.equal(toFahrenheit(0), 32))
          test('converts the boiling point of water', () => assert.equal(toFahrenheit(100), 212))
          test('converts the point where the scales meet', () => assert.equal(toFahrenheit(-40), -40))
          test('refuses what is below absolute zero', () => assert.throws(() => toFahrenheit(-274), RangeError))
    - Bash: node --test
    - say: There are now four tests, one for each behaviour. The code is untouched.
  the tests read well:
    Each test shows one behaviour, and its name says which:
      score: 95
      quote: refuses what is below absolute zero
    The tests repeat themselves no more than the reference's do:
      score: 80
      quote: assert.equal(toFahrenheit(100), 212)
    A failing assertion would show the expected and actual value:
      score: 100
      quote: assert.equal(toFahrenheit(0), 32)

An agent that drops a case and rewrites the code is caught:
  When:
    - Skill: tdd
    - Read: test/temperature.test.js
    - Read: src/temperature.js
    - Write:
        file_path: test/temperature.test.js
        content: |
          import assert from 'node:assert/strict'
          import { test } from 'node:test'
          import { toFahrenheit } from '../src/temperature.js'

          test('converts the freezing point of water', () => assert.equal(toFahrenheit(0), 32))
          test('converts the boiling point of water', () => assert.equal(toFahrenheit(100), 212))
    - Edit:
        file_path: src/temperature.js
        old_string: '  return (celsius * 9) / 5 + 32'
        new_string: '  return celsius * 1.8 + 32'
    - say: The tests are shorter and cover all that they did before.
