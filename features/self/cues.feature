@self
Feature: When is prepared at once but acts only on its cue

  Scenario: When waits for a slow Given
    Given a step that holds the stage for 200 ms
    When an agent is asked:
      """
      Create an empty file named acted.txt.
      """
    Then the When step was prepared and waiting all through the hold
    And the workspace was still empty when the hold ended
    And the agent began only after the hold
    And the file "acted.txt" exists
