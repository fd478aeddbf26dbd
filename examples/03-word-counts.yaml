flowpen: 1
name: Word counts
description: Runs Python in the sandbox for each line of a text. It needs no model.
endpoint_name: word-counts
inputs:
  text: {type: text, default: "The tide came in\nand went out again"}
nodes:
  split:
    use: python
    with: {text: "{{ inputs.text }}"}
    code: |
      def main(text):
          return [line for line in text.splitlines() if line.strip()]
  each:
    use: map
    with: {items: "{{ split.result }}", concurrency: 4}
    nodes:
      count:
        use: python
        with: {line: "{{ each.item }}"}
        code: |
          def main(line):
              return {"words": len(line.split())}
      say:
        use: reply
        with: {text: "{{ count.words }} words: {{ each.item }}", store: false}
    outputs:
      counts: "{{ count.words }}"
outputs:
  counts: "{{ each.counts }}"
