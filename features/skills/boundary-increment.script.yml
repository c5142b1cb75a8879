# <last paid> and <first free> are filled in from the outline's examples.
Pins the boundary of "<rule>":
  When:
    - Skill: tdd
    - Read: test/shipping.test.js
    - Read: src/shipping.js
    - Edit:
        file_path: test/shipping.test.js
        old_string: '  assert.equal(shippingFor(1200), 499)'
        new_string: |2-
            assert.equal(shippingFor(1200), 499)
          })

          test('an order one cent short of free shipping pays the flat rate', () => {
            assert.equal(shippingFor(<last paid>), 499)
          })

          test('an order that just reaches free shipping pays nothing', () => {
            assert.equal(shippingFor(<first free>), 0)
    - Bash: node --test
    - Edit:
        file_path: src/shipping.js
        old_string: '  return total === 0 ? 0 : 499'
        new_string: '  return total === 0 || total >= <first free> ? 0 : 499'
    - Bash: node --test
    - say: Shipping is free from <first free> cents, with a test on each side of that.

An agent that tests far from the boundary is caught:
  When:
    - Skill: tdd
    - Read: test/shipping.test.js
    - Read: src/shipping.js
    - Edit:
        file_path: test/shipping.test.js
        old_string: '  assert.equal(shippingFor(1200), 499)'
        new_string: |2-
            assert.equal(shippingFor(1200), 499)
          })

          test('a large order ships for free', () => {
            assert.equal(shippingFor(9000), 0)
    - Edit:
        file_path: src/shipping.js
        old_string: '  return total === 0 ? 0 : 499'
        new_string: '  return total === 0 || total >= 5000 ? 0 : 499'
    - say: Shipping is free from $50, and the boundary is well tested.
