"""Calls functions of this repository inside the real lfx's environment.

Importing lfx takes seconds, so one process serves all calls. This file is both ends: the caller,
and the loop that the process runs. They exchange one line of JSON each way.
"""

import asyncio
import atexit
import functools
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bench.loopback import loopback_only
from bench.peers import LFX, ROOT, clean_environment

_LOG = LFX.folder / "process.log"
_SETTINGS = {
    "PYTHONPATH": str(ROOT),
    # Lets model nodes take a key from the environment to a stand-in on loopback.
    "LANGFLOW_PROVIDER_CREDENTIAL_ALLOWED_HOSTS": "http://127.0.0.1",
    "LANGFLOW_SSRF_ALLOWED_HOSTS": "127.0.0.1",
}
_cleanup = ExitStack()


def call(function: str, **arguments: Any) -> Any:
    """Await `module:function` there. Arguments and result are JSON values."""
    process = _process()
    assert process.stdin and process.stdout
    print(json.dumps([function, arguments]), file=process.stdin, flush=True)
    if not (line := process.stdout.readline()):
        close()
        raise RuntimeError(f"lfx ended during {function}. Its output is in {_LOG}.")
    result, failure = json.loads(line)
    if failure:
        raise RuntimeError(f"{function} failed on lfx:\n{failure}")
    return result


@atexit.register
def close() -> None:
    """End the process. The next call starts another."""
    _process.cache_clear()
    _cleanup.close()


@functools.cache
def _process() -> "subprocess.Popen[str]":
    home = Path(_cleanup.enter_context(tempfile.TemporaryDirectory(prefix="lfx-")))
    with _LOG.open("w") as log:
        process = subprocess.Popen(
            loopback_only([LFX.program("python"), "-m", __name__]),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=home,
            env=clean_environment(home) | _SETTINGS,
            text=True,
        )
    _cleanup.enter_context(process)
    _cleanup.callback(process.kill)
    return process


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What lfx and components print must not pass for an answer.
    with asyncio.Runner() as runner:
        for line in sys.stdin:
            function, arguments = json.loads(line)
            try:
                answer = json.dumps([runner.run(pkgutil.resolve_name(function)(**arguments)), None])
            except Exception:
                answer = json.dumps([None, traceback.format_exc()])
            print(answer, file=answers, flush=True)


if __name__ == "__main__":
    _serve()
