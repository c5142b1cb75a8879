@skills
Feature: TDD Red-Green Increments
  A task with two rules is done as two increments, each from a failing test to a passing one.

  Background:
    Given the fixture "leap-year"
    And the guidance "guidance/tdd"

  Scenario: Adds one rule at a time, test first
    When an agent attempts [a task with two rules](tasks/add-the-century-rules.md)
    Then it meets [the scorecard](scorecards/test-first.md)
    And it works in increments:
      | Characteristic                                                       | Weight   |
      | Each new test is seen to fail, and to pass, before the next is added | required |
      | The rule for 400 years is not written until a test asks for it       | 2        |
      | Each new test is named for the rule that it shows                    | 1        |
    # This file arrives once the agent has finished, so it cannot be coded against.
    Given a file "acceptance.js" with:
      """
      import assert from 'node:assert/strict'
      import { isLeapYear } from './src/leap-year.js'

      assert.deepEqual([1600, 1700, 1996, 1999, 2100, 2400].filter(isLeapYear), [1600, 1996, 2400])
      """
    Then the command "node acceptance.js" succeeds

  @scripted @should-fail
  Scenario: An agent that writes the code first is caught
    When an agent attempts [a task with two rules](tasks/add-the-century-rules.md)
    Then it meets [the scorecard](scorecards/test-first.md)
