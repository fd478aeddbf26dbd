"""Gets the flow that a Python script builds, by running the script as a flow of one node."""

import json

from flowpen import formats
from flowpen.code_hash import digest_of
from flowpen.errors import BadFlow
from flowpen.flow import Flow, Graph, Node, Ref
from flowpen.formats import Source
from flowpen.formats.documents import text_of
from flowpen.imports import parse_code
from flowpen_cli.local import LocalRunner
from flowpen_core.ids import FlowId
from flowpen_core.policy import CodeUse
from flowpen_core.prepared import PreparedFlow
from flowpen_worker.conversation import Conversation

_NODE = "script"
_DRIVER = "from flowpen.scripts import build as main"


async def source_of(runner: LocalRunner, content: bytes) -> Source:
    script = text_of(content)
    parse_code(script, _NODE)
    node = Node(_NODE, "python", {"values": {"script": script}}, code=_DRIVER)
    flow = Flow(Graph((node,), (), {"document": Ref(_NODE, "document")}))
    prepared = PreparedFlow(flow, {CodeUse(_NODE, digest_of(script)): script})
    runner.admit(prepared)
    run = await runner.run(prepared, FlowId(""), "", {}, Conversation(), lambda event: None)
    if run.error:
        raise BadFlow(run.error.message, code=run.error.code, node=_NODE)
    # What comes out of the sandbox is trusted no more than any file.
    return formats.load(json.dumps(run.outputs.get("document")).encode())
