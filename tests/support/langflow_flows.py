"""Small Langflow exports for tests of its API. Their nodes are `ask`, `prompt` and `say`."""

import io
import json
import zipfile

from tests.support import oracle


def echo(name="Echo", template="Heard: {said}", source="ChatInput"):
    flow = oracle.export(name)
    ask = flow.add(source, id="ask")
    prompt = flow.add("Prompt Template", id="prompt", template=template)
    flow.connect(ask, prompt, "said")
    flow.connect(prompt, flow.add("ChatOutput", id="say"), "input_value")
    return flow.to_json()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, file in files.items():
            archive.writestr(name, file if isinstance(file, bytes) else json.dumps(file))
    return content.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def events_in(text):
    """Of a build, or of a stream of server-sent events."""
    lines = (line.removeprefix("data: ") for line in text.splitlines())
    return [json.loads(line) for line in lines if line.startswith("{")]
