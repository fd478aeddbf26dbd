"""A plugin's process, which speaks one JSON object a line on its standard input and output."""

import asyncio
import os
import signal
import tempfile
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct

from flowpen import processes
from flowpen.errors import RunError
from flowpen.packages import FOLDER
from flowpen.tools.plugins import PYTHON, SOURCE
from flowpen.tools.plugins.declarations import Declaration
from flowpen.tools.plugins.files import DOOR_ADDRESS

START_TIMEOUT_S = 120.0
MAX_LINE_MB = 64
MAX_LOG_LINES = 1_000

_INHERITED = ("LD_LIBRARY_PATH", "SSL_CERT_FILE", "LANG", "USER", "OPENBLAS_NUM_THREADS")
_LINES_IN_ERRORS = 8
_EVENT_START = b'{"event":'


class Reply(Struct):
    """Its `type` is `stream`, `invoke`, `error` or `end`."""

    type: str
    data: dict[str, Any] | None = None


class _Line(Struct):
    event: str = "manifest"
    session_id: str | None = None
    data: Any = None


class PluginProcess:
    def __init__(self, process: asyncio.subprocess.Process, log: Callable[[str], None]) -> None:
        self._process = process
        self._log = log
        self._sessions: dict[str, asyncio.Queue[Reply | None]] = {}
        self._numbers = count(1)
        self._logged = 0
        self._last_words: deque[str] = deque(maxlen=_LINES_IN_ERRORS)
        self._heard = asyncio.Event()
        self.is_over = False

    @classmethod
    @asynccontextmanager
    async def started(
        cls, root: Path, declaration: Declaration, log: Callable[[str], None]
    ) -> AsyncIterator[Self]:
        """`root` is its environment. It is killed afterwards: it never exits by itself."""
        self = cls(await _spawn(root, declaration), log)
        reading = asyncio.create_task(self._read())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._heard.wait(), START_TIMEOUT_S)
            if self.is_over or not self._heard.is_set():
                raise self._failure("did not start")
            yield self
        finally:
            self._kill()
            reading.cancel()
            await self._process.wait()

    async def request(
        self, data: dict[str, Any], **about: str
    ) -> AsyncGenerator[tuple[str, Reply]]:
        """Gives the session's id with each reply, up to its end."""
        session = f"session-{next(self._numbers)}"
        replies = self._sessions[session] = asyncio.Queue()
        reply = None
        try:
            self.send(session, "request", data, **about)
            while not (self.is_over and replies.empty()) and (reply := await replies.get()):
                if reply.type == "end":
                    return
                yield session, reply
            raise self._failure("stopped during a call")
        finally:
            del self._sessions[session]
            if not self._sessions and not (reply and reply.type in ("end", "error")):
                self._kill()  # The protocol has no other way to stop a call.

    def send(self, session: str, event: str, data: dict[str, Any], **about: str) -> None:
        assert self._process.stdin
        if not self.is_over:
            line = {"session_id": session, "event": event, "data": data, **about}
            self._process.stdin.write(msgspec.json.encode(line) + b"\n")

    def _kill(self) -> None:
        self.is_over = True
        with suppress(ProcessLookupError):
            if self._process.returncode is None:
                os.killpg(self._process.pid, signal.SIGKILL)

    async def _read(self) -> None:
        output, errors = self._process.stdout, self._process.stderr
        assert output and errors
        try:
            await asyncio.gather(self._pump(output, self._hear), self._pump(errors, self._note))
        finally:
            self.is_over = True
            self._heard.set()
            for replies in self._sessions.values():
                replies.put_nowait(None)

    async def _pump(self, stream: asyncio.StreamReader, take: Callable[[bytes], None]) -> None:
        try:
            async for line in stream:
                take(line)
        except ValueError:
            self._last_words.append(f"It wrote more than {MAX_LINE_MB} MB in one piece.")
            self._kill()

    def _hear(self, text: bytes) -> None:
        # What a plugin prints shares the stream, and need not end its line.
        printed, start, rest = text.partition(_EVENT_START)
        self._note(printed if self._heard.is_set() or not text.startswith(b"{") else b"")
        try:
            line = msgspec.json.decode(start + rest, type=_Line)
            self._heard.set()
            if line.event == "session" and (replies := self._sessions.get(line.session_id or "")):
                replies.put_nowait(msgspec.convert(line.data, Reply))
            elif line.event in ("log", "error") and isinstance(line.data, dict):
                self._note(str(line.data.get("message") or line.data.get("error", "")).encode())
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self._note(start + rest)

    def _note(self, said: bytes) -> None:
        if line := said[:4_000].decode(errors="replace").rstrip():
            self._last_words.append(line[:400])
            self._logged += 1
            if self._logged <= MAX_LOG_LINES:
                self._log(line)

    def _failure(self, what: str) -> RunError:
        message = "\n".join([f"the plugin {what}", *self._last_words])
        return RunError(message, code="plugin_error")


async def _spawn(root: Path, declaration: Declaration) -> asyncio.subprocess.Process:
    if not (python := root / PYTHON / "bin/python").exists():
        message = "the sandbox no longer has the plugin's Python; an admin can upload it again"
        raise RunError(message, code="plugin_error")
    # It expects to be in its own folder, and some write there.
    home = Path(tempfile.mkdtemp(prefix="plugin-")).resolve()
    for entry in (root / SOURCE).iterdir():
        (home / entry.name).symlink_to(entry)
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
        "PATH": f"{python.parent}:/usr/local/bin:/usr/bin:/bin",
        **dict.fromkeys(("HOME", "TMPDIR"), str(home)),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), DOOR_ADDRESS),
        "INSTALL_METHOD": "local",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
    }
    return await asyncio.create_subprocess_exec(
        *(python, "-m", declaration.manifest.meta.runner.entrypoint),
        cwd=home,
        process_group=0,
        env=environment,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        limit=MAX_LINE_MB * 2**20,
        # While it is being installed, its files are in the run's folder, and no secret is there.
        preexec_fn=partial(processes.shut_in, str(home)) if root.is_relative_to(FOLDER) else None,
    )
