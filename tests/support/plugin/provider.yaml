identity:
  author: acme
  name: clerk
  label: {en_US: Clerk}
  description: {en_US: Works at the desk.}
  icon: icon.svg
credentials_for_provider:
  key: {type: secret-input, required: true, label: {en_US: Key}}
  office: {type: text-input, default: head-office, label: {en_US: Office}}
tools: [add.yaml, chores.yaml]
extra: {python: {source: provider.py}}
