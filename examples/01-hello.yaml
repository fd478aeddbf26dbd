flowpen: 1
name: Hello
description: Greets you back. It needs no model.
endpoint_name: hello
nodes:
  ask:
    use: chat_input
    with: {text: Hello}
  say:
    use: reply
    with:
      text: "You said: {{ ask.message }}"
