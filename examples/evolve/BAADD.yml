# The replies come from BDD.script.yml. Remove this file to have a model write them.
agent:
  provider: script
