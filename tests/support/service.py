"""Starts the real command and the real server, and calls them as a user would."""

import asyncio
import json
import os
import re
import subprocess
import sys
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import httpx2
import pytest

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
    foreign = ("FLOWPEN_", "LANGFLOW_", "OPENAI_")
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
    def __init__(self, service, key, tenant_id=None, key_id=None):
        self.service = service
        self.key = key
        self.tenant_id = tenant_id
        self.key_id = key_id

    def request(self, method, path, body=None, *, expect=None, headers=(), **options):
        headers = {"x-api-key": self.key, **dict(headers)}
        response = self.service.http.request(method, path, json=body, headers=headers, **options)
        assert response.status_code == expect if expect else response.is_success, response.text
        return response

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
        return self.service.http.stream(method, path, headers=headers, **options)


class Service:
    def __init__(self, folder, *arguments, **settings):
        self.data_dir = folder / "data"
        self.log = folder / "server.log"
        self.environment = environment(self.data_dir, **{"ADMIN_KEY": OPERATOR_KEY, **settings})
        self.arguments = arguments
        self.operator = Client(self, OPERATOR_KEY)

    def __enter__(self):
        command = [*FLOWPEN, "serve", "--port", "0", *map(str, self.arguments)]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, env=self.environment, stdout=subprocess.PIPE, stderr=log
            )
        self.welcome = os.read(self.process.stdout.fileno(), 1 << 16).decode()
        ready = re.search(r"ready at (\S+),", self.welcome)
        assert ready, self.log.read_text()
        self.address = ready[1]
        self.http = httpx2.Client(
            base_url=f"{self.address}/api/v1", timeout=PATIENCE_S, trust_env=False
        )
        self.http.get(f"{self.address}/health").raise_for_status()
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE_S)
        assert "Traceback" not in (log := self.log.read_text()), log[-3000:]

    def restart(self, *, kill=False):
        if kill:
            self.process.kill()
        self.__exit__()
        self.__enter__()

    def tenant(self):
        tenant = self.operator.post("/tenants", {"name": f"tenant-{uuid.uuid4()}"})
        return Client(self, OPERATOR_KEY, tenant["id"]).colleague("admin")

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in self.data_dir.glob("flowpen.db*"))
