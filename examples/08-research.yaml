flowpen: 1
name: Research
description: An agent that hands its questions to a sub-agent, which reads Wikipedia. It needs a model.
endpoint_name: research
nodes:
  ask:
    use: chat_input
  sources:
    use: toolset
    with:
      provider: builtin
      only: [wikipedia, read_page]
  look_up:
    use: agent
    tool_mode: true
    tools_metadata:
      look_up: {description: "Answers one factual question, and names its source."}
    with:
      system: Answer from what your tools find, and end with the address that you used.
      tools: ["{{ sources.tools }}"]
      max_iterations: 4
  writer:
    use: agent
    with:
      system: Split the request into questions, look them up together, and write a short report.
      prompt: "{{ ask.message }}"
      tools: ["{{ look_up.tools }}"]
  say:
    use: reply
    with: {text: "{{ writer.text }}"}
