flowpen: 1
name: Help desk
description: A model sorts each message, and sums go to an agent with a calculator. It needs a model.
endpoint_name: help-desk
nodes:
  ask:
    use: chat_input
  sort:
    use: classify
    with:
      text: "{{ ask.message }}"
      if_unclear: last
      categories:
        - {id: billing, description: "Prices, invoices and refunds."}
        - {id: other, description: All else.}
  calculate:
    use: calculator
    tool_mode: true
  billing:
    use: agent
    with:
      system: A seat costs 12 euros a month, and a year costs ten months. Calculate each total.
      prompt: '{{ sort["category:billing"] }}'
      tools: ["{{ calculate.tools }}"]
  general:
    use: model
    with:
      system: You work at a help desk. Answer briefly and kindly.
      prompt: '{{ sort["category:other"] }}'
  say:
    use: reply
    with: {text: "{{ billing.text ?? general.text }}"}
