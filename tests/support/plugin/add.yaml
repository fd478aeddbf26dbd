identity: {author: acme, name: add, label: {en_US: Add}}
description: {llm: Adds two numbers., human: {en_US: Adds.}}
parameters:
  - {name: a, type: number, form: llm, required: true, label: &text {en_US: A number.}, human_description: *text}
  - {name: b, type: number, form: llm, default: 10, label: *text, human_description: *text}
  - {name: negate, type: boolean, form: form, default: false, label: *text, human_description: *text}
extra: {python: {source: add.py}}
