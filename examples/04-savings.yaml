flowpen: 1
name: Savings
description: Loops until a sum has doubled. It needs no model.
endpoint_name: savings
inputs:
  start: {type: number, default: 1000}
  percent: {type: number, default: 5}
nodes:
  years:
    use: loop
    with:
      state: {balance: "{{ inputs.start }}"}
      max_rounds: 500
    nodes:
      grow:
        use: python
        with:
          balance: "{{ years.balance }}"
          start: "{{ inputs.start }}"
          percent: "{{ inputs.percent }}"
        code: |
          def main(balance, start, percent):
              balance = round(balance * (1 + percent / 100), 2)
              return {"balance": balance, "doubled": balance >= 2 * start}
    outputs:
      balance: "{{ grow.balance }}"
      until: "{{ grow.doubled }}"
  say:
    use: reply
    with: {text: "After {{ years.rounds }} years you have {{ years.balance }}."}
outputs:
  years: "{{ years.rounds }}"
