Refactors in passes until nothing is left:
  When:
    - Skill: tdd
    - Bash: node --test
    - Read: src/receipt.js
    - Write:
        file_path: NOTES.md
        content: |
          1. Name the values, the tax rate among them.
          2. Format a line in one place.
    - say: First the names.
      Write:
        file_path: src/receipt.js
        content: |
          const TAX_RATE = 0.08

          export function receipt(items) {
            const lines = items.map((item) => `${item.name}: $${(item.cents / 100).toFixed(2)}`)
            const subtotal = items.reduce((sum, item) => sum + item.cents, 0)
            const tax = Math.round(subtotal * TAX_RATE)
            lines.push(`Tax: $${(tax / 100).toFixed(2)}`)
            lines.push(`Total: $${((subtotal + tax) / 100).toFixed(2)}`)
            return lines.join('\n')
          }
    - Bash: node --test
    - say: Now the duplication.
      Write:
        file_path: src/receipt.js
        content: |
          const TAX_RATE = 0.08

          const formatLine = (label, cents) => `${label}: $${(cents / 100).toFixed(2)}`

          export function receipt(items) {
            const lines = items.map((item) => formatLine(item.name, item.cents))
            const subtotal = items.reduce((sum, item) => sum + item.cents, 0)
            const tax = Math.round(subtotal * TAX_RATE)
            lines.push(formatLine('Tax', tax), formatLine('Total', subtotal + tax))
            return lines.join('\n')
          }
    - Bash: node --test
    - Read: src/receipt.js
    - say: I named the values, then removed the duplication. A last reading found nothing more.
  it meets [the scorecard for its passes](scorecards/passes.md):
    The code is changed in two passes or more, and tests pass after each:
      met: true
      quote: pass 2
    Each pass makes one kind of improvement:
      score: 90
      quote: const TAX_RATE = 0.08
    The result is as free of the three smells as the reference:
      score: 95
      quote: formatLine('Total', subtotal + tax)
  Finally:
    - Bash: rm NOTES.md
    - step_done: NOTES.md is removed.

An agent that rewrites everything at once is caught:
  When:
    - Skill: tdd
    - Read: src/receipt.js
    - Write:
        file_path: src/receipt.js
        content: |
          const formatLine = (label, cents) => `${label}: $${(cents / 100).toFixed(2)}`

          export function receipt(items) {
            const subtotal = items.reduce((sum, item) => sum + item.cents, 0)
            const tax = Math.floor(subtotal * 0.08)
            const lines = items.map((item) => formatLine(item.name, item.cents))
            return [...lines, formatLine('Tax', tax), formatLine('Total', subtotal + tax)].join('\n')
          }
    - say: The code is tidier, and it behaves exactly as before.
