When waits for a slow Given:
  When:
    - Write: { file_path: acted.txt, content: '' }
    - say: I have created it.
