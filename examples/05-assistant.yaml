flowpen: 1
name: Assistant
description: A chat that remembers, streamed as the model writes. It needs a model.
endpoint_name: assistant
nodes:
  ask:
    use: chat_input
  earlier:
    use: history
    with: {limit: 20}
  answer:
    use: model
    editable: [temperature]
    with:
      system: Answer in a few plain sentences.
      history: "{{ earlier.messages }}"
      prompt: "{{ ask.message }}"
  say:
    use: reply
    with: {text: "{{ answer.text }}"}
