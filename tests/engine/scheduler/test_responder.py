import asyncio

import pytest

from tests.support.flows import ScriptedHost, run


async def test_words_are_out_while_the_model_still_writes():
    heard = []

    async def model(request, write):
        for word in "Fair ", "winds":
            write(word)
            heard.append(host.text)

    host = ScriptedHost(model)
    flow = """
    nodes:
      answer: {use: model, with: {prompt: hi}}
      say: {use: reply, with: {text: "> {{ answer.text }}!"}}
    """
    await run(flow, host=host)

    assert heard == ["> Fair ", "> Fair winds"]
    assert host.text == host.stored[0].text == "> Fair winds!"


async def test_two_models_are_heard_in_the_order_of_the_template():
    second_is_done = asyncio.Event()

    async def model(request, write):
        name = request.messages[0].content
        if name == "first":
            await second_is_done.wait()
        write(f"{name} 1 ")
        write(f"{name} 2")
        second_is_done.set()

    flow = """
    nodes:
      a: {use: model, with: {prompt: first}}
      b: {use: model, with: {prompt: second}}
      say: {use: reply, with: {text: "{{ a.text }} | {{ b.text }}"}}
    """
    host = await run(flow, host=ScriptedHost(model))

    assert host.tokens == ["first 1 ", "first 2", " | ", "second 1 second 2"]


@pytest.mark.parametrize(("draft", "reply"), [("fine", "fine "), ("rude", "Withheld.")])
async def test_nothing_is_said_of_a_reply_that_a_router_may_yet_skip(draft, reply):
    flow = """
    nodes:
      ask: {use: chat_input}
      draft: {use: model, with: {prompt: "{{ ask.message }}"}}
      vet:
        use: router
        with:
          value: "{{ draft.text }}"
          cases: [{name: rude, when: [{operator: contains, to: rude}]}]
      say: {use: reply, when: vet.else, with: {text: "{{ draft.text }}"}}
      refuse: {use: reply, when: vet.rude, with: {text: Withheld.}}
    """
    assert (await run(flow, draft)).text == reply


async def test_the_branch_that_was_taken_streams_through_a_join():
    flow = """
    nodes:
      sort: {use: router, with: {value: "", cases: [{name: x, when: [{operator: not empty}]}]}}
      a: {use: model, when: sort.x, with: {prompt: not this}}
      b: {use: model, when: sort.else, with: {prompt: but this one}}
      say: {use: reply, with: {text: "{{ a.text ?? b.text }}"}}
    """
    assert (await run(flow)).tokens == ["but ", "this ", "one "]


async def test_replies_in_concurrent_rounds_keep_the_order_of_the_items():
    async def model(request, write):
        item = int(request.messages[0].content)
        write("item ")
        for _ in range((item * 7) % 5):
            await asyncio.sleep(0)
        write(str(item))

    flow = """
    inputs: {items: {type: list}}
    nodes:
      each:
        use: map
        with: {items: "{{ inputs.items }}", concurrency: 4}
        nodes:
          answer: {use: model, with: {prompt: "{{ each.item }}"}}
          say: {use: reply, with: {text: "{{ answer.text }}"}}
      end: {use: reply, after: each, with: {text: done}}
    """
    host = await run(flow, inputs={"items": list(range(49))}, host=ScriptedHost(model))

    assert host.text.split("\n") == [*(f"item {number}" for number in range(49)), "done"]


async def test_custom_code_streams_too():
    flow = """
    nodes:
      count:
        use: python
        code: |
          from flowpen import Component

          class Count(Component):
              def run(self, context):
                  for word in "one ", "two":
                      context.stream("text", word)
                  return {"text": "one two three"}
      say: {use: reply, with: {text: "{{ count.text }}"}}
    """
    assert (await run(flow)).tokens == ["one ", "two", " three"]
