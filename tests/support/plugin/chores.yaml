identity: {author: acme, name: chores, label: {en_US: Chores}}
description: {llm: Calls back to its host., human: {en_US: Calls back.}}
parameters:
  - {name: paper, type: file, form: llm, required: true, label: &text {en_US: A file.}, human_description: *text}
extra: {python: {source: chores.py}}
