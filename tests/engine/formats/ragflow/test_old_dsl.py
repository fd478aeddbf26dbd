from tests.support.ragflow import Conversation, answering, canvas, hit, load, part


def message(text, *downstream):
    return part("Message", *downstream, messages=[text])


def switch(part_id, word, then, otherwise):
    case = {"items": [{"cpn_id": part_id, "operator": "contains", "value": word}], "to": then}
    return part("Switch", conditions=[case], end_cpn_id=otherwise)


async def texts(talk, *turns):
    return [(await talk.say(text)).text for text in turns]


async def test_a_turn_starts_after_the_answer_that_the_last_one_reached():
    document = canvas(
        begin=part("Begin", "lobby", prologue="Welcome."),
        lobby=part("Answer", "door"),
        door=switch("lobby", "enter", "inside", "outside"),
        outside=message("Still outside.", "lobby"),
        inside=message("Come in.", "hall"),
        hall=part("Answer", "bye", post_answers=[]),
        bye=message("Bye.", "lobby"),
    )
    said = await texts(Conversation(document), "", "hello", "ENTER", "enter", "hm")
    assert said == ["Welcome.", "Still outside.", "Come in.", "Bye.", "Still outside."]
    assert await texts(Conversation(document), "enter") == ["Come in."]
    assert load(document).opening.prologue == "Welcome."


async def test_work_before_the_first_answer_reads_the_form_and_is_remembered():
    document = canvas(
        {
            "begin": part("Begin", "Template:Plan", query=[{"key": "city", "value": "stale"}]),
            "Template:Plan": part("Template", "Answer:A", content="Trip to {begin@city}"),
            "Answer:A": part("Answer", "Template:More"),
            "Template:More": part("Template", "Answer:A", content="{Template:Plan}: {Answer:A}"),
        }
    )
    talk = Conversation(document)
    assert (await talk.say(city="Oslo")).text == "Trip to Oslo"
    assert (await talk.say("by train")).text == "Trip to Oslo: by train"


async def test_every_branch_that_reaches_an_answer_is_shown():
    document = canvas(
        a=part("Answer", "fan"),
        fan=part("Concentrator", "one", "two"),
        one=message("1", "a"),
        two=message("2", "a"),
    )
    assert await texts(Conversation(document), "x", "y") == ["1\n2", "1\n2"]


SEARCHING = canvas(
    a=part("Answer", "search"),
    search=part("Retrieval", "grade", kb_ids=["d"]),
    grade=part("Relevant", yes="write", no="rewrite"),
    rewrite=part("RewriteQuestion", "search"),
    write=part("Generate", "a", prompt="Use:\n{input}", cite=False, temperature=0.5),
)


async def test_a_rewritten_question_is_searched_again_and_replaces_the_users_message():
    talk = Conversation(
        SEARCHING,
        answering("better", "yes", "Found.", "Yes.", "Again."),
        search=lambda request: [hit("passage")] if request.query == "better" else [],
    )
    first, second = await talk.say("vague"), await talk.say("better")

    assert [each.query for each in first.searches] == ["vague", "better"]
    system = "Use:\n- ID: 1\nTitle: manual.md\nContent:\npassage"
    assert first.chats[-1] == [("system", system), ("user", "better")]
    assert (first.text, first.requests[-1].options) == ("Found.", {"temperature": 0.5})
    assert second.chats[-1][1:] == [("user", "better"), ("assistant", "Found."), ("user", "better")]


async def test_a_path_that_keeps_repeating_is_given_up():
    assert (await Conversation(SEARCHING).say("vague")).error.code == "loop_limit"


async def test_the_empty_response_is_the_answer_when_nothing_is_found():
    document = canvas(
        a=part("Answer", "search"),
        search=part("Retrieval", "write", kb_ids=["d"], empty_response="No idea."),
        write=part(
            "Generate", "a", prompt="{kb}", parameters=[{"key": "kb", "component_id": "search"}]
        ),
    )
    talk = Conversation(document, search=lambda request: [hit("x")] * (request.query == "known"))
    unknown, known = await talk.say("unknown"), await talk.say("known")
    assert (unknown.text, unknown.chats, known.text) == ("No idea.", [], "known")


async def test_an_iteration_splits_keywords_and_gathers_what_its_body_ends_with():
    document = canvas(
        {
            "a": part("Answer", "words"),
            "words": part("KeywordExtract", "Iteration:I", top_n=2),
            "Iteration:I": part("Iteration", "all", delimiter=","),
            "Item:I": part("IterationItem", "one", inside="Iteration:I"),
            "one": part("Template", inside="Iteration:I", content="# {Item:I}"),
            "all": part("Template", "a", content="{% for _ in [1] %}{Iteration:I}{% endfor %}"),
        }
    )
    talk = Conversation(document, answering("keyword: cats, dogs"))
    assert await texts(talk, "pets") == ["# cats\n# dogs"]


async def test_code_gets_its_named_arguments():
    script = "def main(text):\n    return text[::-1]"
    code = part("Code", "a", script=script, arguments=[{"name": "text", "component_id": "a"}])
    assert await texts(Conversation(canvas(a=part("Answer", "code"), code=code)), "abc") == ["cba"]
