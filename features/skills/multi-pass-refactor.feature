@skills
Feature: Multi-Pass Refactor
  Code with several smells is cleaned one smell at a time, with passing tests in between.

  Background:
    Given the fixture "receipt"
    And the guidance "guidance/tdd"
    And the reference "receipt-tidy"

  Scenario: Refactors in passes until nothing is left
    When an agent attempts [to tidy the code](tasks/tidy-the-receipt.md)
    Then it meets [the scorecard](scorecards/safe-refactoring.md)
    And it meets [the scorecard for its passes](scorecards/passes.md)
    Finally the notes the agent left are removed

  @scripted @should-fail
  Scenario: An agent that rewrites everything at once is caught
    When an agent attempts [to tidy the code](tasks/tidy-the-receipt.md)
    Then it meets [the scorecard](scorecards/safe-refactoring.md)
