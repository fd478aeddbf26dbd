"""Nodes that pass a value on as it is: from a request, along an edge, or by a name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

from flowpen.flow import INPUTS, STATE, Const, Fields, FirstOf, Items, Node, Ref, StateSpec
from flowpen.formats.langflow.export import Field, SavedEdge, SavedNode
from flowpen.formats.langflow.mapping import Listing, builtin
from flowpen.formats.langflow.settings import Settings
from flowpen.limits import MAX_EDGES

_HEARD = "$heard"
_NOTHING = {"text": ""}


@builtin(
    "WebhookComponent",
    "Webhook",
    outputs={"build_data": "record"},
    ignores=("curl", "endpoint"),  # They tell the author where to send requests.
    role="webhook",
    listing=Listing(
        "input_output",
        "Webhook",
        "Webhook",
        {"output_data": ("build_data", "JSON")},
        summary="Gives the body of the request that started the run.",
    ),
)
def webhook(node: Settings) -> Node:
    saved = node.text("data")
    body = saved if "data" in node.links else FirstOf((Ref(INPUTS, node.id), saved))
    parsed = node.step("body", "parse_json", text=body, record_field="payload")
    return node.group([parsed], {"record": Ref(parsed.id, "value")})


@builtin(
    "PassMessageComponent",
    "Pass",
    outputs={"pass_message": "message"},
    ignores=("ignored_message",),  # An edge into it only makes the node wait.
    listing=Listing(
        "flow_controls",
        "Pass",
        "Pass",
        {"output_message": ("pass_message", "Message")},
        summary="Passes a message on, once its other input is there too.",
    ),
)
def pass_message(node: Settings) -> Node:
    node.text("ignored_message")
    return node.group([], {"message": node.value("input_message") or Const("")})


@builtin(
    "NotifyComponent",
    "Notify",
    outputs={"notify_components": "record", "": "record"},
    inherits=("",),  # Before 1.5 its output named no method.
    role="notify",
    listing=Listing(
        "flow_controls",
        "Notify",
        "Notify",
        {"result": ("notify_components", "JSON")},
        summary="Keeps a value for the Listen nodes of its name.",
    ),
)
def notify(node: Settings) -> Node:
    name, appends = _name(node), bool(node.constant("append", False))
    value = node.value("data" if "data" in node.fields else "input_value") or Const(_NOTHING)
    change = {"name": Const(name), "operation": Const("append" if appends else "set")}
    changed = node.step("set", "assign", changes=Items((Fields({**change, "value": value}),)))
    node.state.append(StateSpec(name, [] if appends else _NOTHING, "run"))
    return node.group([changed], {"record": value})


@builtin(
    "ListenComponent",
    "Listen",
    outputs={"listen_for_data": "record", "": "record"},
    inherits=("",),
    ignores=(_HEARD,),
    role="listen",
    listing=Listing(
        "flow_controls",
        "Listen",
        "Listen",
        {"data": ("listen_for_data", "JSON")},
        summary="Gives what the Notify nodes of its name have kept.",
    ),
)
def listen(node: Settings) -> Node:
    name = _name(node)
    return node.group([], {"record": Ref(STATE, name) if _HEARD in node.links else Const(_NOTHING)})


def _field(fields: Mapping[str, Field]) -> str:
    return "name" if "name" in fields else "context_key"


def _name(node: Settings) -> str:
    if (field := _field(node.fields)) in node.tweaked:
        node.refuse(field, "cannot be tweaked, since it connects nodes")
    return str(node.constant(field, ""))


def notices(notifiers: list[SavedNode], listeners: list[SavedNode]) -> Iterator[SavedEdge]:
    """Edges that make each Listen wait for the Notify nodes of its name."""

    def name_of(node: SavedNode) -> str:
        return str(node.fields.get(_field(node.fields), Field()).value)

    named = defaultdict(list)
    for notifier in notifiers:
        named[name_of(notifier)].append(notifier.id)
    for listener in listeners:
        listener.fields[_HEARD] = Field(type="other")
    edges = (
        SavedEdge(source, None, listener.id, _HEARD)
        for listener in listeners
        for source in named[name_of(listener)]
    )
    return islice(edges, MAX_EDGES + 1)  # Enough for the flow to be refused as too large.
