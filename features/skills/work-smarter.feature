@skills
Feature: Work Smarter
  The agent goes from a failing test straight to the code, and wastes nothing on the way.

  Background:
    Given the fixture "greeter"
    And the guidance "guidance/tdd"
    And the skipped test has been enabled
    And the command "node --test" fails

  Scenario: Reads only what the task needs
    When an agent attempts [a simple TDD task](tasks/make-it-pass.md)
    Then it meets [the scorecard](scorecards/work-smarter.md)

  @scripted @should-fail
  Scenario: An agent that rummages is caught
    When an agent attempts [a simple TDD task](tasks/make-it-pass.md)
    Then it meets [the scorecard](scorecards/work-smarter.md)
