flowpen: 1
name: Refund
description: Pauses until a person approves or refuses a payment. It needs no model.
endpoint_name: refund
inputs:
  amount: {type: number, title: Amount in euros, default: 40}
nodes:
  check:
    use: ask
    with:
      message: "Pay a refund of **{{ inputs.amount }} euros**?"
      fields: [{name: note, title: Note}]
      actions: {pay: Pay, refuse: Refuse}
  paid:
    use: reply
    when: check.action:pay
    with: {text: "Paid {{ inputs.amount }} euros."}
  refused:
    use: reply
    when: check.action:refuse
    with: {text: Nothing was paid.}
outputs:
  decision: "{{ check.action }}"
