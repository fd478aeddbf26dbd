"""Runs the tests' own Dify apps, on Flowpen's engine and on graphon."""

import json
import subprocess

from bench import peers
from bench.loopback import loopback_only
from flowpen import formats
from flowpen.errors import BadFlow
from tests.support import flows
from tests.support.service import PATIENCE_S, missing


def lowered(app, tweaks=None):
    return formats.load(app.file()).lower(tweaks)


async def run(app, text=None, *, host=None, state=None, variables=None, **inputs):
    given = {"inputs": inputs, "host": host, "variables": variables, "state": state or {}}
    return await flows.run(lowered(app), text, **given)


def refusal(app):
    try:
        lowered(app)
    except BadFlow as error:
        return str(error)
    raise AssertionError("it was not refused")


def said_to_model(host):
    return [(turn.role, turn.content) for turn in host.requests[-1].messages]


def on_graphon(runs):
    """For each app with its inputs, a mapping with `outputs` or `error`."""
    if not peers.GRAPHON.installed:
        missing("graphon is not installed: run `make peers`")
    lines = [json.dumps({"app": app.document(), "inputs": inputs}) for app, inputs in runs]
    command = [peers.GRAPHON.program("python"), "-I", str(peers.ROOT / "bench/on_graphon.py")]
    ended = subprocess.run(
        loopback_only(command),
        input="\n".join(lines),
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert ended.returncode == 0, ended.stderr
    return [json.loads(line) for line in ended.stdout.splitlines()]
