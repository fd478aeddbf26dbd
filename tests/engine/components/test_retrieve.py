import msgspec

from flowpen.knowledge.requests import Hit, Search
from tests.support.agents import calls, observations, scripted
from tests.support.flows import ScriptedHost, run


def hit(word):
    return Hit(word, f"About {word}.", "guide.pdf", "d1", "docs", "b1", "page 1", 0, 0.5, 0.5, None)


def finding_each_word(host):
    async def call(request, on_part, otherwise=host.call):
        if isinstance(request, Search):
            return msgspec.to_builtins([hit(word) for word in request.query.split()])
        return await otherwise(request, on_part)

    host.call = call
    return host


async def test_a_base_is_an_agents_tool_and_a_passage_keeps_its_number():
    flow = """
        nodes:
          docs: {use: retrieve, tool_mode: true, with: {bases: [docs]}}
          agent: {use: agent, with: {prompt: Go, tools: "{{ docs.tools }}"}}
    """
    moves = calls(("docs", {"query": "tea"})), calls(("docs", {"query": "milk tea"})), "Done"

    host = await run(flow, host=finding_each_word(scripted(*moves)))

    assert list(host.requests[0].tools[0].parameters["properties"]) == ["query"]
    assert observations(host) == [
        "[1] guide.pdf, page 1\nAbout tea.",
        "[2] guide.pdf, page 1\nAbout milk.\n\n[1] guide.pdf, page 1\nAbout tea.",
    ]


async def test_chunks_take_the_shape_that_is_asked_for():
    flow = """
        nodes:
          find:
            use: retrieve
            with: {bases: [docs], query: a b, shape: {content: text, url: "", meta: {s: score}}}
          blank: {use: retrieve, with: {bases: [docs], query: " ", empty_response: Nothing.}}
        outputs:
          first: "{{ find.chunks.0 }}"
          sources: "{{ find.sources }}"
          blank: "{{ blank.text }}"
    """

    host = await run(flow, host=finding_each_word(ScriptedHost()))

    assert host.outputs == {
        "first": {"content": "About a.", "url": "", "meta": {"s": 0.5}},
        "sources": [
            {"document": "guide.pdf", "document_id": "d1", "base": "docs", "numbers": [1, 2]}
        ],
        "blank": "Nothing.",
    }
