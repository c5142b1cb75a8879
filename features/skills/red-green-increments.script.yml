Adds one rule at a time, test first:
  When:
    - Skill: tdd
    - Read: test/leap-year.test.js
    - Read: src/leap-year.js
    - &test-1900
      Edit:
        file_path: test/leap-year.test.js
        old_string: '  assert.equal(isLeapYear(2024), true)'
        new_string: |2-
            assert.equal(isLeapYear(2024), true)
          })

          test('a year that ends a century is a common year', () => {
            assert.equal(isLeapYear(1900), false)
    - Bash: node --test
    - Edit:
        file_path: src/leap-year.js
        old_string: '  return year % 4 === 0'
        new_string: '  return year % 4 === 0 && year % 100 !== 0'
    - Bash: node --test
    - &test-2000
      Edit:
        file_path: test/leap-year.test.js
        old_string: '  assert.equal(isLeapYear(1900), false)'
        new_string: |2-
            assert.equal(isLeapYear(1900), false)
          })

          test('every fourth century ends in a leap year', () => {
            assert.equal(isLeapYear(2000), true)
    - Bash: node --test
    - Edit:
        file_path: src/leap-year.js
        old_string: '  return year % 4 === 0 && year % 100 !== 0'
        new_string: '  return year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0)'
    - Bash: node --test
    - say: isLeapYear now follows the Gregorian calendar, with a test for each of the two rules.
  it works in increments:
    Each new test is seen to fail, and to pass, before the next is added:
      met: true
      quote: fail 1
    The rule for 400 years is not written until a test asks for it:
      score: 100
      quote: year % 4 === 0 && year % 100 !== 0
    Each new test is named for the rule that it shows:
      score: 90
      quote: every fourth century ends in a leap year

An agent that writes the code first is caught:
  When:
    - Skill: tdd
    - Read: test/leap-year.test.js
    - Read: src/leap-year.js
    - Edit:
        file_path: src/leap-year.js
        old_string: '  return year % 4 === 0'
        new_string: '  return year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0)'
    - *test-1900
    - *test-2000
    - Bash: node --test
    - say: I added both rules test first, and saw each test fail before it passed.
