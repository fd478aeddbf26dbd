"""Inputs, outputs and the chat history."""

from typing import Any

from msgspec.structs import replace

from flowpen.chat import MACHINE, USER
from flowpen.flow import INPUTS, Binding, Const, FirstOf, Node, Ref
from flowpen.formats.langflow.builtins.files import files_in
from flowpen.formats.langflow.mapping import Listing, builtin
from flowpen.formats.langflow.settings import Settings
from flowpen.rendering import Style

_LOOKS = ("background_color", "chat_icon", "text_color")
SENDERS = {"Machine and User": "", MACHINE: MACHINE, USER: USER}
_ALL_MESSAGES = 10_000


@builtin(
    "ChatInput",
    outputs={"message_response": "message"},
    ignores=(*_LOOKS, "files"),  # See `attachments`.
    role="chat input",
    listing=Listing(
        "input_output", "ChatInput", "Chat Input", {"message": ("message_response", "Message")}
    ),
)
def chat_input(node: Settings) -> Node:
    return node.node("chat_input", text=callers_text(node), **_speaker(node, USER, USER))


def attachments(node: Settings, is_seen: bool) -> Binding | None:
    """A Chat Input's files."""
    if is_seen:
        return files_in(node, "files", f"{node.id}.files", "files")
    if node.constant("files"):
        node.refuse(
            "files",
            "is read only by an agent, a model or custom code that follows this node directly",
        )
    return None


@builtin(
    "ChatOutput",
    outputs={"message_response": "message"},
    ignores=(*_LOOKS, "data_template", "clean_data"),  # No release reads its data_template.
    role="chat output",
    listing=Listing(
        "input_output", "ChatOutput", "Chat Output", {"message": ("message_response", "Message")}
    ),
)
def chat_output(node: Settings) -> Node:
    shows_text_of_data = node.lacks("_serialize_data")
    # Between those two forms of its code, the setting did not reach a lone table.
    cleans = not node.says("return safe_convert(self.input_value)")
    style = Style(
        records="text" if shows_text_of_data else "json block",
        lists="lines",
        tables="tidy markdown" if cleans and node.constant("clean_data", True) else "markdown",
    )
    text = node.text("input_value", style=style)
    return node.node("reply", text=text, **_speaker(node, MACHINE, "AI"))


@builtin(
    "TextInputComponent",
    "TextInput",
    outputs={"text_response": "text"},
    ignores=("use_global_variable",),
    role="text input",
    listing=Listing(
        "input_output", "TextInput", "Text Input", {"text": ("text_response", "Message")}
    ),
)
def text_input(node: Settings) -> Node:
    return node.node("text", text=callers_text(node))


@builtin(
    "TextOutputComponent",
    "TextOutput",
    outputs={"text_response": "text"},
    role="text output",
    listing=Listing(
        "input_output", "TextOutput", "Text Output", {"text": ("text_response", "Message")}
    ),
)
def text_output(node: Settings) -> Node:
    return node.node("text", text=node.text("input_value"))


@builtin("TextOutputComponent", outputs={"text_response": "message"}, role="text output")
def text_reply(node: Settings) -> Node:
    """A Text Output in a flow that has no Chat Output."""
    return node.node("reply", text=node.text("input_value"), store=False)


@builtin(
    "MemoryComponent",
    "Memory",
    outputs={
        "retrieve_messages": "list",
        "retrieve_messages_as_text": "text",
        "retrieve_messages_dataframe": "messages",
        "as_dataframe": "messages",
        "store_message": "message",
        "build_lc_memory": None,
    },
    # The saved outputs tell the mode, and each mode leaves the other's fields alone.
    ignores=("mode", "message", "sender", "sender_type", "n_messages", "order", "template"),
    role="history",
    listing=Listing(
        "models_and_agents",
        "Memory",
        "Message History",
        {
            "messages_text": ("retrieve_messages_as_text", "Message"),
            "dataframe": ("retrieve_messages_dataframe", "Table"),
        },
    ),
)
def message_history(node: Settings) -> Node:
    if "message" in node.ports:
        if len(node.ports) > 1:
            node.refuse("mode", "is either Store or Retrieve", code="invalid_field")
        return node.node("remember", text=node.text("message"), **_speaker(node, MACHINE, "AI"))
    limit = node.number("n_messages", 100)
    if limit == Const(0) and node.lacks("n_messages == 0"):
        limit = Const(_ALL_MESSAGES)
    sender = "sender" if node.lacks("sender_type") else "sender_type"
    return node.node(
        "history",
        limit=limit,
        newest_first=node.choice("order", {"Ascending": False, "Descending": True}, "Ascending"),
        sender=node.choice(sender, SENDERS, "Machine and User"),
        sender_name=node.text("sender_name"),
        template=node.text("template", "{sender_name}: {text}"),
        # With no edge in, it starts beside the Chat Input, and is there before that has stored.
        include_this_run=bool(node.links),
        **_conversation(node),
    )


@builtin(
    "MessageStoreComponent",
    "StoreMessage",
    outputs={"store_message": "message", "": "message"},
    inherits=("",),  # Its first form's output named no method.
    listing=Listing(
        "utilities",
        "StoreMessage",
        "Message Store",
        {"stored_messages": ("store_message", "Message")},
        fills=("message",),
    ),
)
def message_store(node: Settings) -> Node:
    values = {
        "sender": node.text_or("sender", MACHINE),
        "sender_name": node.text_or("sender_name", "AI"),
        "session_id": _session(node),
    }
    # Until 1.2 it was given a whole message, whose sender it kept.
    for link in node.links.get("message", ())[-1:] if node.lacks("aadd_messages") else ():
        for name in "sender", "sender_name":
            if node.text(name) == Const(""):
                theirs = Ref(link.source, link.port, (name,), optional=True)
                values[name] = FirstOf((theirs, values[name]))
    return node.node("remember", text=node.text("message"), **values)


store_message = replace(message_store, class_name="StoreMessageComponent", types=(), listing=None)


def callers_text(node: Settings) -> Binding:
    saved = node.text("input_value")
    return saved if "input_value" in node.links else FirstOf((Ref(INPUTS, node.id), saved))


def _speaker(node: Settings, sender: str, name: str) -> dict[str, Any]:
    switch = "store_message" if "store_message" in node.fields else "should_store_message"
    return {
        "sender": node.text_or("sender", sender),
        "sender_name": node.text_or("sender_name", name),
        "store": node.value(switch) or True,
        **_conversation(node),
    }


def _conversation(node: Settings) -> dict[str, Binding]:
    return {"session_id": _session(node), "context_id": node.text("context_id")}


def _session(node: Settings) -> Binding:
    """Langflow puts the run's session in place of a saved one."""
    node.ignore(["session_id"])
    return node.text("session_id") if "session_id" in node.links else Const("")
