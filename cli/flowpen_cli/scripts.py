"""Gets the flow that a Python script builds, by running the script as an errand."""

import json

from flowpen.code_hash import digest_of
from flowpen.errors import BadFlow, RunError
from flowpen.formats.documents import text_of
from flowpen.imports import parse_code
from flowpen.limits import MAX_FILE_BYTES
from flowpen_core.errand import Errand, Perform, calling
from flowpen_core.policy import CodeUse

_NODE = "script"


async def file_built_by(content: bytes, perform: Perform) -> bytes:
    """What comes out of the sandbox is trusted no more than any file."""
    script = text_of(content)
    parse_code(script, _NODE)
    flow = calling("flowpen.scripts:build", {"script": script}, "document")
    use = CodeUse(_NODE, digest_of(script))
    try:
        outputs = await perform(Errand(flow, (use,), max_answer_bytes=MAX_FILE_BYTES))
    except RunError as error:
        raise BadFlow(error.problem.message, code=error.problem.code, node=_NODE) from None
    return json.dumps(outputs.get("document")).encode()
