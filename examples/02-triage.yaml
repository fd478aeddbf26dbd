flowpen: 1
name: Triage
description: Sorts a support message with a router, and joins the branches again. It needs no model.
endpoint_name: triage
nodes:
  ask:
    use: chat_input
    with: {text: The checkout page is down.}
  sort:
    use: router
    with:
      value: "{{ ask.message }}"
      cases:
        - name: outage
          when: [{operator: matches, to: '.*\b(down|outage|unreachable)\b', case_sensitive: false}]
        - name: billing
          match: any
          when:
            - {operator: contains, to: invoice, case_sensitive: false}
            - {operator: contains, to: refund, case_sensitive: false}
  page:
    use: text
    with: {text: "Paging the on-call engineer about: {{ sort.outage }}"}
  ticket:
    use: text
    with: {text: "Passing this to accounts: {{ sort.billing }}"}
  say:
    use: reply
    after: sort
    with:
      text: '{{ page.text ?? ticket.text ?? "Thank you. We answer within a day." }}'
outputs:
  queue: "{{ sort.case }}"
