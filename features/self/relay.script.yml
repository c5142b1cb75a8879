Agents are prepared together and act in sequence:
  Given:
    # The first agent is the slowest, so any that did not wait for it would overtake it.
    - delayMs: 100
      Bash: echo given >> baton.txt
    - step_done: The line is added.
  When:
    - Bash: cat baton.txt && echo when >> baton.txt
    - say: The line is added.
  the agent added to the baton and took nothing from it:
    the agent added to the baton and took nothing from it:
      met: true
      quote: echo when >> baton.txt
  Finally:
    - Bash: echo finally >> baton.txt
    - step_done: The line is added.
  we should see that the Stage Director cued Finally after the Then had ended:
    the Stage Director cued Finally after the Then had ended:
      met: true
      file: stage-director.log
      quote: |
        step 4 (Then: the agent added to the baton and took nothing from it) ended: passed
        step 5 (Finally: "finally" is added to baton.txt as a new last line) is cued
