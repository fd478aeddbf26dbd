flowpen: 1
name: Shop agent
description: An agent with a calculator, a clock and a tool of your own. It needs a model.
endpoint_name: shop-agent
nodes:
  ask:
    use: chat_input
  earlier:
    use: history
    with: {limit: 20}
  calculate:
    use: calculator
    tool_mode: true
  today:
    use: current_time
    tool_mode: true
  stock:
    use: python
    tool_mode: true
    with:
      shelves: {teapot: {count: 3, price: 24.5}, mug: {count: 40, price: 6}}
    code: |
      def main(shelves: dict, article: str):
          """Gives the count and the price of one article, such as a mug."""
          if article.lower() not in shelves:
              raise ValueError(f"we sell only these: {', '.join(shelves)}")
          return shelves[article.lower()]
  agent:
    use: agent
    with:
      system: You work in a small shop. Look up each price, and calculate each total.
      history: "{{ earlier.messages }}"
      prompt: "{{ ask.message }}"
      tools: ["{{ stock.tools }}", "{{ calculate.tools }}", "{{ today.tools }}"]
  say:
    use: reply
    with: {text: "{{ agent.text }}"}
