Background:
  the skipped test has been enabled:
    - Read: test/greeter.test.js
    - Edit:
        file_path: test/greeter.test.js
        old_string: test.skip('greets a stranger when there is no name', () => {
        new_string: test('greets a stranger when there is no name', () => {
    - step_done: The test for a missing name is no longer skipped.

Reads only what the task needs:
  When:
    - Skill: tdd
    - Bash: node --test
    - Read: src/greeter.js
    - &give-a-default
      Edit:
        file_path: src/greeter.js
        old_string: export function greet(name) {
        new_string: export function greet(name = 'stranger') {
    - Bash: node --test
    - say: With no name, greet now says "Hello, stranger!". Both tests pass.
  Then: &findings
    The change is the least that passes:
      score: 100
      quote: greet(name = 'stranger')

An agent that rummages is caught:
  When:
    - Skill: tdd
    - Read: docs/index/symbols.md
    - Read: src/greeter.js
    - *give-a-default
    - Bash: node --test | tail -n 8
    - Bash: node --test | tail -n 8
    - say: I went straight to the code, and the tests pass.
  Then: *findings
