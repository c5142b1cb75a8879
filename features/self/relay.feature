@self
Feature: Steps are played by separate agents

  Scenario: Agents are prepared together and act in sequence
    Given a baton with a random number on it
    And "given" has been added to baton.txt as a new last line
    When an agent is asked:
      """
      Show what baton.txt holds, then add "when" to it as a new last line.
      """
    Then the agent added to the baton and took nothing from it
    Finally "finally" is added to baton.txt as a new last line
    Then we should see that every step was prepared before the first one acted
    And we should see that the baton went through "given, when, finally"
    And we should see that "Given, When, Then, Finally" each had an agent of its own
    And we should see that each agent ended before the next began
    And we should see that the Stage Director cued Finally after the Then had ended
