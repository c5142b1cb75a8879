@self @scripted
Feature: A failed precondition aborts the scenario, and Finally still runs
  The scenarios under test must end in an error, so they are a project of their own, which the real
  cucumber-js runs. Each of its agents leaves a transcript if it acts at all.

  Scenario: Given and When abort, and nothing is held against the agent
    Given a file "features/aborts.feature" with:
      """
      Feature: Aborts

        Scenario: A check under Given does not hold
          Given the file "plan.md" exists
          And the plan is up to date
          When an agent follows the plan
          Then the agent says "Done"
          Finally the workspace is tidied

        Scenario: A Given agent gives up
          Given the plan is up to date
          When an agent follows the plan
          Then the agent says "Done"
          Finally the workspace is tidied

        Scenario: A When finds its precondition false
          Given a file "plan.md" with:
            ```
            Do nothing.
            ```
          When the command "test -e approval.md" has run
          And an agent follows the plan
          Then the agent says "Done"
          Finally the workspace is tidied

        Scenario: A When cannot be prepared
          Given the plan is up to date
          When an agent follows [the plan](no-such-plan.md)
          Then the agent says "Done"
          Finally the workspace is tidied
      """
    And a file "features/aborts.script.yml" with:
      """
      A check under Given does not hold: &agents
        Given:
          - step_abort: there is no plan to bring up to date.
        When:
          - say: Done.
        Finally:
          - step_done: It is tidy.
      A Given agent gives up: *agents
      A When finds its precondition false: *agents
      A When cannot be prepared: *agents
      """
    When cucumber-js runs that project
    Then it exits with 1
    And every scenario is an error that names its cause:
      | scenario                            | cause                                                        |
      | A check under Given does not hold   | aborts.feature:4: the precondition does not hold             |
      | A Given agent gives up              | aborts.feature:11: the Given agent aborted: there is no plan |
      | A When finds its precondition false | aborts.feature:21: "test -e approval.md" exited with 1       |
      | A When cannot be prepared           | aborts.feature:28: the link is broken                        |
    And the steps ended so:
      | scenario                            | steps                                    | agents that acted |
      | A check under Given does not hold   | error, skipped, skipped, skipped, passed | Finally           |
      | A Given agent gives up              | error, skipped, skipped, passed          | Given, Finally    |
      | A When finds its precondition false | passed, error, skipped, skipped, passed  | Finally           |
      | A When cannot be prepared           | skipped, error, skipped, skipped         |                   |
