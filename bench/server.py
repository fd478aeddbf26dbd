"""What all compared systems have in common: a server process to start, weigh and stop."""

import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import httpx2
import psutil

from bench.flows import Case
from bench.load import Target
from bench.peers import Peer, clean_environment

START_TIMEOUT_S = 600
STOP_TIMEOUT_S = 20


class System(ABC):
    name: ClassVar[str]
    peer: ClassVar[Peer | None] = None
    health_path: ClassVar[str] = "/health"

    def __init__(self, home: Path, flows: Path) -> None:
        self.home = home
        self.flows = flows
        self.log = home / "server.log"
        self.port = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._http = httpx2.Client(trust_env=False, timeout=START_TIMEOUT_S)

    @classmethod
    def install(cls) -> None:
        """Fetch what it needs, while there is still a network."""
        if cls.peer:
            cls.peer.install()

    @abstractmethod
    def serve_command(self, cases: Sequence[Case]) -> list[str]:
        """Serve on `self.port`. The cases are for a system that takes its flows as it starts."""

    @abstractmethod
    def settings(self) -> dict[str, str]:
        """The server's environment variables."""

    @abstractmethod
    def deploy(self, case: Case) -> Target:
        """Make a flow callable on the running server."""

    def run_command(self, file: Path, text: str) -> list[str]:
        """Run a flow once with no server, and print its reply."""
        raise NotImplementedError

    def start(self, cases: Sequence[Case]) -> float:
        """Start the server, or restart it on the same data. Gives the seconds until it is ready."""
        self.stop()
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        environment = clean_environment(self.home) | self.settings()
        start = time.perf_counter()
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self.serve_command(cases),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.home,
                env=environment,
            )
        while not self._is_ready():
            waited = time.perf_counter() - start
            if self._process.poll() is not None or waited > START_TIMEOUT_S:
                raise RuntimeError("the server did not start")
            time.sleep(max(0.005, waited / 200))
        return time.perf_counter() - start

    @property
    def running(self) -> bool:
        return self._process is not None

    def stop(self) -> None:
        if self._process is None:
            return
        family = self.processes()
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_TIMEOUT_S)
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()
        self._process = None

    def close(self) -> None:
        self.stop()
        self._http.close()

    def processes(self) -> list[psutil.Process]:
        if self._process is None or self._process.poll() is not None:
            return []
        server = psutil.Process(self._process.pid)
        return [server, *server.children(recursive=True)]

    def footprint(self) -> list[psutil.Process]:
        """All processes that count as the system's."""
        return self.processes()

    def memory_mb(self) -> float:
        """Their proportional set size."""
        total = 0
        for process in self.footprint():
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        return total / 1e6

    def logged_errors(self) -> list[str]:
        """The first, if there is one, with what follows it."""
        _, start, rest = self.log.read_text().partition("Traceback")
        return [f"the server logged an error:\n{(start + rest)[:5000]}"] if start else []

    def request(self, method: str, path: str, key: str = "", **arguments: Any) -> Any:
        if key:
            arguments["headers"] = {"x-api-key": key}
        response = self._http.request(method, self._url(path), **arguments)
        self._http.cookies.clear()
        if not response.is_success:
            raise RuntimeError(f"{path} answered {response.status_code}: {response.text[:500]}")
        return response.json()

    def _is_ready(self) -> bool:
        try:
            # A bare connection is cheaper than a request, and leaves the CPU to the server.
            socket.create_connection(("127.0.0.1", self.port)).close()
            return self._http.get(self._url(self.health_path)).is_success
        except (OSError, httpx2.TransportError):
            return False

    def _url(self, path: str) -> str:
        return f"http://127.0.0.1:{self.port}{path}"
