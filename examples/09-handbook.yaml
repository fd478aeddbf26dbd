flowpen: 1
name: Handbook
description: Answers from your documents, and cites them. It needs a model and a knowledge base.
endpoint_name: handbook
nodes:
  ask:
    use: chat_input
  find:
    use: retrieve
    with:
      bases: [handbook]
      query: "{{ ask.message }}"
      top_n: 4
      empty_response: No passage matches.
  answer:
    use: model
    with:
      system: |
        Answer only from these passages, and cite each by its number, as in [1].
        If they do not hold the answer, say so.

        {{ find.text }}
      prompt: "{{ ask.message }}"
  say:
    use: reply
    with: {text: "{{ answer.text }}"}
