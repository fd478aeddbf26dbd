import pytest

from flowpen.host import ChatMessage
from tests.support import oracle, releases
from tests.support.flows import ScriptedHost
from tests.support.langflow import load, problems, prompt, reply, run_here, same_replies


def earlier_turns():
    said = [("User", "Ann", "a"), ("Machine", "AI", "b"), ("User", "Ann", "c")]
    history = [ChatMessage(text, sender, name, "session-1") for sender, name, text in said]
    return ScriptedHost(history=[*history, ChatMessage("other", "User", "Bo", "session-2")])


def recalling(flow, memory):
    question = flow.add("ChatInput")
    reply(flow, prompt(flow, "{past}|{now}", past=(memory, "messages_text"), now=question))
    return memory


async def test_inputs_fall_back_to_their_saved_text():
    flow = oracle.export()
    question = flow.add("ChatInput", input_value="saved question")
    tone = flow.add("TextInput", input_value="saved tone")
    answer = reply(flow, prompt(flow, "{a}, {b}", a=question, b=tone))
    lowered = load(flow).lower()
    assert [(spec.name, spec.kind, spec.title) for spec in lowered.inputs + lowered.outputs] == [
        (question.id, "chat", "Chat Input"),
        (tone.id, "text", "Text Input"),
        (answer.id, "chat", "Chat Output"),
    ]
    assert await same_replies(flow) == ["saved question, saved tone"]
    assert (await run_here(flow, "asked")).text == "asked, saved tone"
    assert (await run_here(flow, inputs={"Text Input": "dry"})).text == "saved question, dry"


async def test_text_output_is_the_reply_only_without_a_chat_output():
    flow = oracle.export()
    given, shown = flow.add("TextInput"), flow.add("TextOutput")
    flow.connect(given, shown, "input_value")
    host = await run_here(flow, "note")
    assert (host.text, host.outputs, host.stored) == ("note", {shown.id: "note"}, [])
    reply(flow, prompt(flow, "<{a}>", a=shown))
    host = await run_here(flow, "note")
    assert (host.text, host.outputs[shown.id]) == ("<note>", "note")


async def test_what_is_stored_and_under_which_session():
    flow = oracle.export()
    question = flow.add("ChatInput", should_store_message=False)
    reply(flow, question, sender_name="Bot", session_id="saved", context_id="thread")
    flow.connect(prompt(flow, "wired"), reply(flow, question), "session_id")
    assert (await run_here(flow, "hi")).stored == [
        ChatMessage("hi", "Machine", "Bot", "session-1", "thread"),
        ChatMessage("hi", "Machine", "AI", "wired"),
    ]


@pytest.mark.parametrize(
    ("values", "recalled"),
    [
        ({}, "Ann: a\nAI: b\nAnn: c"),
        ({"n_messages": 2}, "AI: b\nAnn: c"),
        ({"n_messages": 2, "order": "Descending", "template": "{text}"}, "c\nb"),
        ({"n_messages": 0}, ""),
        ({"sender_type": "Machine"}, "AI: b"),
    ],
)
async def test_message_history_recalls_earlier_turns(values, recalled):
    flow = oracle.export()
    recalling(flow, memory := flow.add("Memory", **values))
    memory.field("template")["show"] = True
    assert (await run_here(flow, "now", host=earlier_turns())).text == f"{recalled}|now"


async def test_a_history_that_waits_for_another_node_includes_this_turn():
    flow = oracle.export()
    template = flow.add("TextInput", input_value="{text}")
    flow.connect(template, recalling(flow, flow.add("Memory")), "template")
    assert (await run_here(flow, "now", host=earlier_turns())).text == "a\nb\nc\nnow|now"


@pytest.mark.parametrize(
    ("release", "field"), [("1.0", "sender"), ("1.4", "sender"), ("1.7", "sender_type")]
)
async def test_an_old_message_history(release, field):
    flow = oracle.export()
    recalling(flow, releases.add(flow, release, "MemoryComponent", **{field: "User"}))
    assert (await run_here(flow, "now", host=earlier_turns())).text == "Ann: a\nAnn: c|now"


async def test_message_history_stores():
    flow = oracle.export()
    memory = flow.add("Memory", mode="Store", sender_name="Diary")
    flow.connect(flow.add("TextInput"), memory, "message")
    host = await run_here(flow, "keep this")
    assert host.stored == [ChatMessage("keep this", "Machine", "Diary", "session-1")]
    assert (host.text, host.outputs) == ("", {memory.id: "keep this"})


def test_attachments_and_external_memory_are_refused_together():
    flow = oracle.export()
    question, memory = flow.add("ChatInput"), flow.add("Memory")
    question.field("files")["file_path"] = ["flow/picture.png"]
    flow.connect(question, memory, "memory")
    assert problems(flow) == {
        question.id: "unsupported_setting: the field 'files' is read only by an agent, "
        "a model or custom code that follows this node directly",
        memory.id: "unsupported_setting: the field 'memory' is not supported yet",
    }
