A transcript can be read in the middle of its step:
  When:
    - Read: baton.txt
    # Only the observer opens the gate, so the step cannot end before the transcript has been read.
    - Bash: touch at-the-gate; until [ -e gate-is-open ]; do sleep 0.05; done
    - say: The gate opened.
