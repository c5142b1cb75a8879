@self @scripted
Feature: Transcripts are written while a step runs
  So a run that is killed keeps what its agents had done.

  Scenario: A transcript can be read in the middle of its step
    Given a baton with a random number on it
    And an observer who reads the transcript while the agent waits at a gate
    When an agent reads the baton and waits at the gate
    Then the observer read the events "start, prompt, turn, call, result, turn, call"
    And the transcript went on with the events "result, turn, text, end"
