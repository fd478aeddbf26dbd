"""Builds Langflow export files from the installed lfx, as Langflow's editor would save them.

flow = Export()
question = flow.add("ChatInput")
prompt = flow.add("Prompt Template", template="Say {word}")
reply = flow.add("ChatOutput")
flow.connect(question, prompt, "word")
flow.connect(prompt, reply, "input_value")
flow.save(path)
"""

import copy
import functools
import hashlib
import json
import textwrap
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import lfx_process
from bench.peers import LFX, VERSION

Json = dict[str, Any]

# Built-ins that lfx's index lacks, because they are in a provider's own package.
BUNDLED = {"OpenAIModel": "lfx_openai/components/openai/openai_chat_model.py"}
PROMPT_FIELDS = ("prompt", "mustache")


@dataclass(frozen=True)
class Node:
    id: str
    type: str
    body: Json
    """The export's `data.node`. Changes to it show in the export."""

    def set(self, **values: Any) -> None:
        """Store literal values, without the changes to the node that the editor might make."""
        for name, value in values.items():
            self.field(name).update(value=value, load_from_db=False)

    def use_variable(self, field: str, variable: str) -> None:
        self.field(field).update(value=variable, load_from_db=True)

    def field(self, name: str) -> Json:
        return _pick(self.body["template"], name, f"field of {self.id}")

    def output(self, name: str | None = None) -> Json:
        """The named output, or else the first."""
        outputs = {output["name"]: output for output in self.body["outputs"]}
        return _pick(outputs, name or next(iter(outputs)), f"output of {self.id}")


class Export:
    def __init__(self, name: str = "Flow") -> None:
        self.id = str(uuid.uuid4())
        self.name = name
        self.nodes: list[Node] = []
        self.edges: list[Json] = []

    def add(self, type: str, /, *, id: str | None = None, **values: Any) -> Node:
        """Add a built-in by its name in lfx's index. Values may fill a prompt's variables."""
        if type in BUNDLED:
            _, body = _ask_lfx("describe", code=_installed(BUNDLED[type]).read_text())
        else:
            body = copy.deepcopy(_pick(_index(), type, "built-in"))
        return self._place(type, id, body, values)

    def add_custom(self, code: str, /, *, id: str | None = None, **values: Any) -> Node:
        """Add a custom component from its source, which may be indented."""
        type, body = _ask_lfx("describe", code=textwrap.dedent(code))
        return self._place(type, id, body | {"edited": True}, values)

    def as_tool(self, node: Node) -> Node:
        """Switch the node's tool mode on."""
        node.body.update(_ask_lfx("as_tool", node=node.body))
        return node

    def connect(self, source: Node, target: Node, field: str, *, output: str | None = None) -> None:
        slot = target.field(field)
        handle = {"fieldName": field, "id": target.id, "inputTypes": slot.get("input_types") or []}
        self._link(source, output, handle | {"type": slot["type"]})

    def loop_back(self, source: Node, loop: Node, *, output: str | None = None) -> None:
        """Close a loop's body: its result goes back to the loop's `item` output."""
        handle = _output_handle(loop, "item")
        handle["output_types"] += loop.output("item").get("loop_types") or []
        self._link(source, output, handle)

    def to_json(self) -> Json:
        graph = {
            "nodes": [_canvas_node(node, place) for place, node in enumerate(self.nodes)],
            "edges": self.edges,
            "viewport": {"x": 0, "y": 0, "zoom": 1},
        }
        return {
            "id": self.id,
            "name": self.name,
            "description": "",
            "endpoint_name": None,
            "is_component": False,
            "last_tested_version": VERSION,
            "tags": [],
            "data": copy.deepcopy(graph),
        }

    def to_bytes(self) -> bytes:
        return json.dumps(self.to_json(), ensure_ascii=False).encode()

    def save(self, path: Path) -> Path:
        path.write_bytes(self.to_bytes())
        return path

    def _place(self, type: str, id: str | None, body: Json, values: Json) -> Node:
        node = Node(id or f"{type}-{len(self.nodes):05}", type, body | {"lf_version": VERSION})
        declared = {name: value for name, value in values.items() if name in body["template"]}
        node.set(**declared)
        if changed := [name for name in declared if _reshapes_node(node.field(name))]:
            # A prompt goes last, because other fields decide its syntax.
            changed.sort(key=lambda name: node.field(name)["type"] in PROMPT_FIELDS)
            node.body.update(_ask_lfx("refresh", node=node.body, changed=changed))
        node.set(**values)
        self.nodes.append(node)
        return node

    def _link(self, source: Node, output: str | None, target_handle: Json) -> None:
        handles = {"sourceHandle": _output_handle(source, output), "targetHandle": target_handle}
        texts = {end: json.dumps(handle).replace('"', "œ") for end, handle in handles.items()}
        target = target_handle["id"]
        id = f"reactflow__edge-{source.id}{texts['sourceHandle']}-{target}{texts['targetHandle']}"
        self.edges.append(
            {"id": id, "source": source.id, "target": target, "data": handles} | texts
        )


def _reshapes_node(field: Json) -> bool:
    """Whether the editor consults the server. Models and keys are left out: those go online."""
    if field["type"] == "model" or field.get("password"):
        return False
    return field["type"] in PROMPT_FIELDS or bool(field.get("real_time_refresh"))


def _output_handle(node: Node, name: str | None) -> Json:
    output = node.output(name)
    types = list(output["types"])
    return {"dataType": node.type, "id": node.id, "name": output["name"], "output_types": types}


def _canvas_node(node: Node, place: int) -> Json:
    return {
        "id": node.id,
        "type": "genericNode",
        "position": {"x": 400 * place, "y": 0},
        "data": {"id": node.id, "type": node.type, "showNode": True, "node": node.body},
    }


def _pick(choices: Json, name: str, kind: str) -> Json:
    if name not in choices:
        raise LookupError(f"'{name}' is no {kind}. Choose from: {', '.join(choices)}.")
    return choices[name]


def _installed(path: str) -> Path:
    return next(LFX.folder.glob(f"lib/*/site-packages/{path}"))


@functools.cache
def _index() -> Json:
    index = json.loads(_installed("lfx/_assets/component_index.json").read_bytes())
    return {type: body for _, group in index["entries"] for type, body in group.items()}


def _ask_lfx(function: str, **arguments: Any) -> Any:
    """Call `lfx_editor`. Answers are kept on disk, so most builds never start lfx."""
    editor = Path(__file__).with_name("lfx_editor.py").read_text()
    key = hashlib.sha256(json.dumps([editor, function, arguments]).encode()).hexdigest()
    saved = LFX.folder / "answers" / f"{key}.json"
    if not saved.exists():
        answer = lfx_process.call(f"bench.lfx_editor:{function}", **arguments)
        saved.parent.mkdir(exist_ok=True)
        partial = saved.with_suffix(f".{uuid.uuid4()}")
        partial.write_text(json.dumps(answer))
        partial.replace(saved)
    return json.loads(saved.read_text())
