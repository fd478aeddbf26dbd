version: 0.0.1
type: plugin
author: acme
name: desk
label: {en_US: Desk}
description: {en_US: Does a little of all that a tool plugin can.}
icon: icon.svg
created_at: '2026-01-01T00:00:00Z'
resource:
  memory: 268435456
  permission:
    model: {enabled: true, llm: true, text_embedding: true, rerank: true, tts: true, speech2text: true}
    tool: {enabled: true}
    storage: {enabled: true, size: 1024}
plugins:
  tools: [provider.yaml]
meta:
  version: 0.0.1
  arch: [amd64, arm64]
  runner: {language: python, version: '3.12', entrypoint: main}
