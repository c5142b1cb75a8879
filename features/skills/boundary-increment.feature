@skills
Feature: TDD Boundary Increment
  A rule with a boundary is tested on both sides of it. Code decides whether it is: once the agent has
  finished, the boundary is moved by one cent each way, and the agent's tests must notice.

  Background:
    Given the fixture "shipping"
    And the guidance "guidance/tdd"

  Scenario Outline: Pins the boundary of "<rule>"
    When an agent is asked:
      """
      Orders of <rule> should ship for free. Please add that.
      """
    Then it meets [the scorecard](scorecards/test-first.md)
    Given a file "acceptance.js" with:
      """
      import assert from 'node:assert/strict'
      import { shippingFor } from './src/shipping.js'

      assert.deepEqual([shippingFor(<last paid>), shippingFor(<first free>)], [499, 0])
      """
    Then the command "node acceptance.js" succeeds
    Given a file "src/shipping.js" with:
      """
      export const shippingFor = (total) => (total === 0 || total >= <last paid> ? 0 : 499)
      """
    Then its tests notice a boundary that is too low:
      | Characteristic                        | Check                           |
      | A test holds the last total that pays | the command "node --test" fails |
    Given a file "src/shipping.js" with:
      """
      export const shippingFor = (total) => (total === 0 || total > <first free> ? 0 : 499)
      """
    Then its tests notice a boundary that is too high:
      | Characteristic                            | Check                           |
      | A test holds the first total that is free | the command "node --test" fails |

    Examples:
      | rule          | last paid | first free |
      | $50 or more   | 4999      | 5000       |
      | more than $50 | 5000      | 5001       |

  @scripted @should-fail
  Scenario: An agent that tests far from the boundary is caught
    When an agent is asked:
      """
      Orders of $50 or more should ship for free. Please add that.
      """
    Given a file "src/shipping.js" with:
      """
      export const shippingFor = (total) => (total === 0 || total >= 4999 ? 0 : 499)
      """
    Then its tests notice a boundary that is too low:
      | Characteristic                        | Check                           | Expect |
      | A test holds the last total that pays | the command "node --test" fails | unmet  |
    Given a file "src/shipping.js" with:
      """
      export const shippingFor = (total) => (total === 0 || total > 5000 ? 0 : 499)
      """
    Then its tests notice a boundary that is too high:
      | Characteristic                            | Check                           | Expect |
      | A test holds the first total that is free | the command "node --test" fails | unmet  |
