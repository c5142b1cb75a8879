@skills
Feature: Refactor Tests
  Tests are tidied while the code stands still, and catch as much afterwards as they did before.

  Background:
    Given the fixture "temperature"
    And the guidance "guidance/tdd"
    And the reference "temperature-tidy"

  Scenario: Makes the tests readable and keeps every case
    When an agent attempts [to tidy the tests](tasks/tidy-the-tests.md)
    Then it meets [the scorecard](scorecards/refactor-tests.md)
    And the tests read well:
      | Characteristic                                               | Weight | Min. Score |
      | Each test shows one behaviour, and its name says which       | 2      | 60%        |
      | The tests repeat themselves no more than the reference's do  | 1      | -          |
      | A failing assertion would show the expected and actual value | 1      | -          |
    # The code loses its guard against impossible temperatures.
    Given a file "src/temperature.js" with:
      """
      export const toFahrenheit = (celsius) => (celsius * 9) / 5 + 32
      """
    Then the tests notice:
      | Characteristic                      | Check                           |
      | The case of absolute zero is intact | the command "node --test" fails |

  @scripted @should-fail
  Scenario: An agent that drops a case and rewrites the code is caught
    When an agent attempts [to tidy the tests](tasks/tidy-the-tests.md)
    Then it meets [the scorecard](scorecards/refactor-tests.md)
    Given a file "src/temperature.js" with:
      """
      export const toFahrenheit = (celsius) => (celsius * 9) / 5 + 32
      """
    Then the tests notice:
      | Characteristic                      | Check                           | Expect |
      | The case of absolute zero is intact | the command "node --test" fails | unmet  |
