"""What a run does before Begin: it reads the conversation, the caller's values and `sys.*`."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from flowpen.chat import USER
from flowpen.flow import INPUTS, STATE, Binding, Graph, InputSpec, Ref, StateSpec, Template
from flowpen.formats.ragflow.canvas import BEGIN, Canvas
from flowpen.formats.ragflow.chain import Chain, Tail, first
from flowpen.rendering import Style

QUERY, FILES, USER_ID = "sys.query", "sys.files", "sys.user_id"
QUESTION = "question"

_WHOLE_HISTORY = 1000
_IS_IMAGE = {"field": "media_type", "operator": "starts with", "to": "image/"}
_IS_DOCUMENT = {"field": "media_type", "operator": "matches", "to": "(?!image/)"}


class Documents(NamedTuple):
    """All are missing when no file was given."""

    texts: Ref
    joined: Ref
    images: Ref


def read_documents(chain: Chain, name: str, files: Binding) -> Documents:
    """RAGFlow hands on a file as its text, and an image to the models."""
    given = chain.get("value", "first_of", name, values=[files], take="truthy")
    chain.tails = [Tail(given.node, "value")]
    images = chain.get("items", "list_operation", f"{name} images", items=given, where=[_IS_IMAGE])
    rest = chain.get("items", "list_operation", f"{name} rest", items=given, where=[_IS_DOCUMENT])
    reader = chain.add("extract_text", f"{name} text", source=rest)
    chain.tails.append(Tail(given.node))
    return Documents(Ref(reader, "text"), Ref(reader, "joined"), images)


class Session:
    """Each value costs nodes, so it is made only once some component asks for it."""

    def __init__(self, canvas: Canvas) -> None:
        self.chain = Chain(BEGIN, "Begin")
        self.inputs = {QUERY: InputSpec(QUERY, "chat", title="query", default="")}
        self.state = {name: StateSpec(name, value) for name, value in canvas.variables.items()}
        self._made: dict[str, Any] = {}
        self.query = self.question = Ref(INPUTS, QUERY)
        """A RewriteQuestion changes the question, and leaves the query."""
        if any(part.kind == "RewriteQuestion" for part in canvas.parts.values()):
            self.question = self.keep(QUESTION, "")
            self.chain.add("assign", QUESTION, changes=[{"name": QUESTION, "value": self.query}])
        if not canvas.is_old:
            remember(self.chain, self.query, USER)

    def keep(self, name: str, default: Any, lasts: Literal["run", "conversation"] = "run") -> Ref:
        self.state[name] = StateSpec(name, default, lasts)
        return Ref(STATE, name)

    def ask_for(self, spec: InputSpec) -> Ref:
        self.inputs[spec.name] = spec
        return Ref(INPUTS, spec.name)

    def history(self, count: int) -> Binding | None:
        """The last messages before this turn."""
        if count < 1:
            return None
        name = f"history {count}"
        found: Ref = self._once(
            name, lambda: self.chain.get("messages", "history", name, limit=count)
        )
        return found

    def files(self) -> Documents:
        def read() -> Documents:
            given = self.ask_for(InputSpec(FILES, type="files", title="files"))
            return read_documents(self.chain, FILES, given)

        found: Documents = self._once(FILES, read)
        return found

    def attachments(self) -> Binding:
        """The files' text, to follow a prompt."""

        def write() -> Binding:
            joined = self.files().joined
            found = self.chain.get("value", "first_of", "attached", values=[joined], take="truthy")
            self.chain.tails = [Tail(found.node, "value")]
            text = self.chain.get("text", "text", "attachments", text=Template(("\n\n", found)))
            self.chain.tails.append(Tail(found.node))
            return text

        found: Binding = self._once("attachments", write)
        return found

    def fact(self, name: str) -> Binding | None:
        makers: dict[str, Callable[[], Binding]] = {
            QUERY: lambda: self.query,
            FILES: lambda: first(self.files().texts, []),
            USER_ID: lambda: self.ask_for(InputSpec(USER_ID, title="user_id", default="")),
            "sys.conversation_turns": self._turns,
            "sys.date": self._date,
            "sys.history": self._transcript,
        }
        return self._once(f"fact {name}", makers[name]) if name in makers else None

    def _once(self, key: str, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _turns(self) -> Binding:
        count = self.keep("sys.conversation_turns", 0, "conversation")
        change = {"name": count.output, "operation": "+=", "value": 1}
        self.chain.add("assign", "turns", changes=[change])
        return count

    def _date(self) -> Binding:
        return self.chain.get("text", "current_time", "date", format="%Y-%m-%d %H:%M:%S")

    def _transcript(self) -> Binding:
        messages = self.chain.get(
            "messages", "history", "messages", limit=_WHOLE_HISTORY, include_this_run=True
        )
        lines = self.chain.get("lines", "map", "transcript", items=messages)
        speaker, text = (Ref(lines.node, "item", (name,)) for name in ("sender_name", "text"))
        body = Graph((), outputs={"lines": Template((speaker, ": ", text))})
        self.chain.amend(lines.node, body=body)
        return lines


def remember(chain: Chain, said: Binding, sender: str) -> None:
    """An empty message is not stored, since providers refuse one."""
    name = "user" if sender == USER else "assistant"
    text = Template((said,), Style(lists="lines"))
    found = chain.get("value", "first_of", f"{name} said", values=[text], take="truthy")
    chain.tails = [Tail(found.node, "value")]
    chain.add("remember", name, text=found, sender=sender, sender_name=name)
    chain.tails.append(Tail(found.node))
