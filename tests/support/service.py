"""Starts the real command and the real server, and calls them as a user would."""

import asyncio
import json
import os
import re
import sqlite3
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import asyncpg
import httpx2
import pytest

from flowpen_core.db.tables import metadata
from flowpen_sandbox.backends import Options
from flowpen_sandbox.doctor import diagnose
from tests.support.flows import flow_file

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
FLOWPEN = [sys.executable, "-m", "flowpen_cli"]
OPERATOR_KEY = "the-operator-key-of-these-tests"

# Only so that a broken build fails instead of hanging.
PATIENCE_S = 120

HELLO = """
nodes:
  ask: {use: chat_input}
  say: {use: reply, editable: [sender_name], with: {text: "You said: {{ ask.message }}"}}
"""

# It logs once it is running, and then never ends by itself.
ENDLESS = """
nodes:
  wait:
    use: python
    code: |
      import time
      from flowpen import Component

      class Wait(Component):
          def run(self, context):
              self.log("waiting")
              time.sleep(3600)
"""


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@cache
def _sandbox_report():
    return asyncio.run(diagnose(Options()))


def require_sandbox():
    if not _sandbox_report().works:
        missing(f"no sandbox works here: {_sandbox_report().remedy}")


def users_flow(name):
    """The path of someone else's flow, in the folder that FLOWPEN_TEST_FLOWS names."""
    if not (folder := os.environ.get("FLOWPEN_TEST_FLOWS")):
        pytest.skip("FLOWPEN_TEST_FLOWS names no folder of users' flows")
    return Path(folder, name)


def environment(data_dir, **settings):
    """The test's environment, with none of the developer's own settings or keys."""
    foreign = ("FLOWPEN_", "LANGFLOW_", "OPENAI_", "OTEL_", "AWS_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    given = {
        name if name.startswith(foreign) else f"FLOWPEN_{name}": str(value)
        for name, value in {"DATA_DIR": data_dir, **settings}.items()
    }
    return kept | given


@dataclass
class Event:
    id: int
    name: str
    data: dict


class Client:
    def __init__(self, service, key, tenant_id=None, key_id=None, api=0):
        self.api = api
        self.service = service
        self.key = key
        self.tenant_id = tenant_id
        self.key_id = key_id

    def request(self, method, path, body=None, *, expect=None, headers=(), **options):
        headers = {"x-api-key": self.key, **dict(headers)}
        response = self.service.http.request(
            method, self._url(path), json=body, headers=headers, **options
        )
        assert response.status_code == expect if expect else response.is_success, response.text
        return response

    def via(self, api):
        """The same caller at another of the installation's APIs."""
        return Client(self.service, self.key, self.tenant_id, self.key_id, api)

    def get(self, path, **options):
        return self.request("GET", path, **options).json()

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options).json()

    def patch(self, path, body, **options):
        return self.request("PATCH", path, body, **options).json()

    def colleague(self, role, **fields):
        made = self.post(f"/tenants/{self.tenant_id}/keys", {"name": role, "role": role, **fields})
        return Client(self.service, made["api_key"], self.tenant_id, made["id"])

    def limit(self, **limits):
        return self.service.operator.patch(f"/tenants/{self.tenant_id}/limits", limits)

    def use_model(self, model, **fields):
        self.limit(egress_allow=[model.address])
        provider = {"name": "local", "base_url": model.base_url, "api_key": model.api_key}
        return self.post("/providers", provider | {"fallback": True} | fields)

    def upload(self, flow, **options):
        """Takes YAML as `flow_file` does, a path, or a file's bytes."""
        content = flow.read_bytes() if isinstance(flow, Path) else flow
        content = flow_file(content) if isinstance(content, str) else content
        return self.post("/flows/upload/", files={"file": ("flow.json", content)}, **options)

    def add(self, flow):
        return self.upload(flow)[0]["id"]

    @property
    def files(self):
        return f"{self.service.address}/api/v2/files"

    def add_file(self, name, content, **options):
        return self.post(self.files, files={"file": (name, content)}, **options)

    def start(self, flow_id, text=None, *, expect=202, **fields):
        body = {"flow_id": flow_id, "input_value": text, **fields}
        return self.post("/runs", body, expect=expect)

    def run(self, flow_id, text=None, **fields):
        """The run, once it has ended."""
        return self.events(self.start(flow_id, text, **fields)["id"])[-1].data

    def events(self, run_id, after=None):
        with self.follow(run_id, after) as events:
            return list(events)

    def wait_for(self, run_id, name):
        with self.follow(run_id) as events:
            return next(event for event in events if event.name == name)

    @contextmanager
    def follow(self, run_id, after=None):
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        with self.stream("GET", f"/runs/{run_id}/events", headers=headers) as response:
            yield (
                Event(int(event.id), event.event, json.loads(event.data))
                for event in httpx2.EventSource(response, max_event_size=None)
            )

    def stream(self, method, path, headers=(), **options):
        headers = {"x-api-key": self.key, **dict(headers)}
        return self.service.http.stream(method, self._url(path), headers=headers, **options)

    def _url(self, path):
        if "://" in path:
            return path
        return f"{self.service.apis[self.api].address}/api/v1{path}"


class Process:
    """One `flowpen serve` or `flowpen worker`. Started again, it keeps its port."""

    def __init__(self, command, arguments, environment, log):
        self.command = [*FLOWPEN, command, *map(str, arguments)]
        self.environment = environment
        self.log = log
        self.port = 0
        self.popen = None

    def launch(self):
        with self.log.open("a") as log:
            command = [*self.command, "--port", str(self.port)]
            self.popen = subprocess.Popen(
                command, env=self.environment, stdout=subprocess.PIPE, stderr=log
            )

    def await_ready(self):
        self.welcome = os.read(self.popen.stdout.fileno(), 1 << 16).decode()
        ready = re.search(r"ready at (\S+:(\d+)),", self.welcome)
        assert ready, self.log.read_text()
        self.address, self.port = ready.groups()
        httpx2.get(f"{self.address}/health", trust_env=False, timeout=PATIENCE_S).raise_for_status()

    def start(self):
        self.launch()
        self.await_ready()

    def stop(self, *, kill=False):
        if self.popen and self.popen.returncode is None:
            (self.popen.kill if kill else self.popen.terminate)()
            self.popen.communicate(timeout=PATIENCE_S)


class Service:
    """An installation. With `scaled`'s settings it can have workers, and more than one API."""

    def __init__(self, folder, *arguments, apis=1, workers=0, **settings):
        self.data_dir = folder / "data"
        self.log = folder / "server.log"
        self.environment = environment(self.data_dir, **{"ADMIN_KEY": OPERATOR_KEY, **settings})
        self.apis = [Process("serve", arguments, self.environment, self.log) for _ in range(apis)]
        self.workers = [Process("worker", (), self.environment, self.log) for _ in range(workers)]
        self.operator = Client(self, OPERATOR_KEY)

    def __enter__(self):
        try:
            for step in Process.launch, Process.await_ready:
                for process in self.apis + self.workers:
                    step(process)
        except BaseException:
            self._stop(kill=True)
            raise
        self.welcome, self.address = self.apis[0].welcome, self.apis[0].address
        self.http = httpx2.Client(
            base_url=f"{self.address}/api/v1", timeout=PATIENCE_S, trust_env=False
        )
        return self

    def __exit__(self, *_):
        self.http.close()
        self._stop()
        assert "Traceback" not in (log := self.log.read_text()), log[-3000:]

    def restart(self, *, kill=False):
        self._stop(kill=kill)
        self.__exit__()
        self.__enter__()

    def tenant(self):
        tenant = self.operator.post("/tenants", {"name": f"tenant-{uuid.uuid4()}"})
        return Client(self, OPERATOR_KEY, tenant["id"]).colleague("admin")

    def sql(self, statement):
        """The rows of a statement, run straight on the installation's database."""
        if url := self.environment.get("FLOWPEN_DATABASE_URL"):
            return postgres_rows(url, statement)
        with closing(sqlite3.connect(self.data_dir / "flowpen.db", timeout=PATIENCE_S)) as db, db:
            return db.execute(statement).fetchall()

    def rows(self):
        """Each stored row, with its table's name."""
        return [
            (name, row) for name in metadata.tables for row in self.sql(f"SELECT * FROM {name}")
        ]

    def stored_bytes(self):
        files = [path.read_bytes() for path in self.data_dir.glob("flowpen.db*")]
        return b"".join(files) or repr(self.rows()).encode()

    def _stop(self, *, kill=False):
        for process in self.apis + self.workers:
            process.stop(kill=kill)


def postgres_rows(url, statement):
    async def fetch():
        connection = await asyncpg.connect(url)
        try:
            return [tuple(row) for row in await connection.fetch(statement)]
        finally:
            await connection.close()

    with ThreadPoolExecutor() as thread:  # The test may have an event loop of its own.
        return thread.submit(asyncio.run, fetch()).result()
