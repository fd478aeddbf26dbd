"""The real lfx, for tests that compare Flowpen with it. All tests share one lfx process.

Each function skips the calling test when lfx is not installed, or fails it when CI is set.
"""

import json
import os
from dataclasses import dataclass

import pytest

from bench import lfx_process, peers
from bench.exports import Export


@dataclass(frozen=True)
class Answer:
    texts: dict[str, str]
    """The text of each output component that ran, by node id, in the file's order."""
    values: dict[str, dict[str, dict]]
    """By node id and output name: `{"type": "Message" | "Data" | "DataFrame" | ..., "value": ...}`.

    The value is a message's text, a Data's dict, a table's rows, or plain JSON. Nodes that did not
    run are absent, and so are those in a loop's body.
    """
    error: str | None
    model_requests: list[dict]
    """The bodies that the stand-in model received."""

    @property
    def text(self):
        """The text of the only output component that ran."""
        assert self.error is None, self.error
        (text,) = self.texts.values()
        return text


def require():
    if not peers.LFX.installed:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("lfx is not installed: run `make peers`")


def export(name="Flow"):
    """An empty Langflow flow to add nodes to."""
    require()
    return Export(name)


def starter(name):
    """The bytes of one of Langflow's starter flows, such as "Basic Prompting"."""
    require()
    return peers.starter_flow(name).read_bytes()


def run(
    flow,
    text=None,
    *,
    session_id="session-1",
    tweaks=None,
    variables=None,
    calls=(),
    says="",
    uploads=None,
):
    """Run an `Export`, or an export's bytes or dict. lfx alone keeps no chat history.

    OpenAI model nodes reach a `ModelServer` of lfx's own, which gives its default reply.
    Before that it makes the `calls`, each a tool's name and its arguments. Or it `says` a text.
    `uploads` has texts by name, for the File nodes whose `path` has that name.
    """
    require()
    if isinstance(flow, Export):
        flow = flow.to_json()
    answer = lfx_process.call(
        "tests.support.oracle_on_lfx:run",
        flow=json.loads(flow) if isinstance(flow, bytes) else flow,
        text=text,
        session_id=session_id,
        tweaks=tweaks,
        variables=variables or {},
        calls=calls,
        says=says,
        uploads=uploads or {},
    )
    return Answer(**answer)
