"""Keeps an installation made by this release, which every later one must open whole.

Run `python -m tests.releases.record` when a release is made, and commit the archive.
"""

import json
import tarfile
import tempfile
from collections import Counter
from importlib.metadata import version
from pathlib import Path

from bench.dify_apps import DifyApp
from tests.api.test_accounts import join
from tests.api.test_dify_api import Dify
from tests.api.test_knowledge import DOCUMENTS, EMBEDDED, make_base, settled, upload
from tests.api.test_tool_providers import PROVIDERS, add_shop, bearer
from tests.support import shop
from tests.support.flows import flow_file
from tests.support.model_server import ModelServer
from tests.support.service import EXAMPLES, HELLO, Service
from tests.support.web import Site

FOLDER = Path(__file__).parent
EMAIL = "member@example.com"
SECRET = """
nodes:
  measure:
    use: python
    with: {secret: "{{ vars.TOKEN }}"}
    code: |
      from flowpen import Component

      class Measure(Component):
          secret: str
          outputs = {"backwards": "The secret, last letter first."}

          def run(self, context):
              return {"backwards": self.secret[::-1]}
  say: {use: reply, with: {text: "{{ measure.backwards }}"}}
"""


def fill(admin, model, store):
    """Stores something of each kind. Returns the ids that a later test goes on from."""
    provider = admin.use_model(model)
    admin.limit(egress_allow=[model.address, store.address], run_timeout_s=300)
    join(admin, EMAIL, "member")
    admin.patch(f"/tenants/{admin.tenant_id}/policy", {"custom_component_admin_only": True})
    admin.post("/variables/", {"name": "TOKEN", "value": "a-stored-secret", "type": "Credential"})
    lent = {"name": "house", "base_url": model.base_url, "default_model": "small"}
    lent = admin.service.operator.post("/lent-providers", lent)
    loan = f"/tenants/{admin.tenant_id}/loans/{lent['id']}"
    admin.service.operator.request("PUT", loan, {"token_budget": 5000})
    add_shop(admin, store, credential=bearer(shop.FIRST))
    admin.request("PUT", "/bindings", {"kind": "tool", "name": "their-shop", "to": "shop"})
    make_base(admin, EMBEDDED)
    upload(admin, "leave.md", "Parental leave lasts sixteen weeks. 产假十六周。".encode())
    settled(admin)
    project = admin.post("/projects/", {"name": "Support"})
    hello = admin.add(HELLO)
    admin.request("PUT", f"/flows/{hello}", content=flow_file(HELLO.replace("said", "wrote")))
    admin.patch(f"/flows/{hello}", {"folder_id": project["id"], "tags": ["greeting"]})
    admin.run(hello, "你好")
    assistant = admin.add(EXAMPLES / "05-assistant.yaml")
    admin.run(assistant, "I sail a ketch", session_id="boats")
    paused = admin.start(admin.add(EXAMPLES / "10-refund.yaml"), inputs={"amount": 12})
    admin.wait_for(paused["id"], "run.paused")
    counter = DifyApp("advanced-chat")
    counter.variables("conversation", said=("array[string]", []))
    counter.assign("note", "conversation.said", "append", source="sys.query")
    dify = Dify(admin, counter.answer("say", "{{#conversation.said#}}"))
    return {
        "provider": provider["id"],
        "file": admin.add_file("notes.txt", b"Some notes.")["id"],
        "assistant": assistant,
        "secret": admin.add(SECRET),
        "paused": paused["id"],
        "dify_key": dify.caller.key,
        "conversation": dify.post("/chat-messages", query="One", inputs={})["conversation_id"],
    }


def paths_to_read(admin):
    tenant = f"/tenants/{admin.tenant_id}"
    yield from (tenant, *(f"{tenant}/{part}" for part in ("users", "keys", "audit", "loans")))
    yield from ("/providers", "/variables/", "/projects/", "/bindings", "/knowledge", DOCUMENTS)
    yield from (PROVIDERS, f"{PROVIDERS}/shop/tools")
    for flow in admin.get("/flows/"):
        yield from (f"/flows/{flow['id']}{part}" for part in ("", "/versions"))
    for run in admin.get("/runs"):
        yield from (f"/runs/{run['id']}{part}" for part in ("", "/inputs"))
        yield f"/flows/{run['flow_id']}/messages?session_id={run['session_id']}"


def record(folder):
    with ModelServer() as model, Site(shop.app) as store, Service(folder) as service:
        admin = service.tenant()
        ids = fill(admin, model, store)
        facts = {
            "admin": [admin.key, admin.tenant_id],
            "ids": ids,
            "answers": {path: admin.get(path) for path in paths_to_read(admin)},
            "events": {
                run["id"]: [vars(event) for event in admin.events(run["id"])]
                for run in admin.get("/runs")
            },
        }
    facts["rows"] = Counter(table for table, _ in service.rows())
    service.sql("VACUUM")
    (folder / "facts.json").write_text(json.dumps(facts))
    with tarfile.open(FOLDER / f"{version('flowpen')}.tar.xz", "w:xz") as archive:
        for name in ("facts.json", "data/flowpen.db", "data/secret.key", "data/files"):
            archive.add(folder / name, name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch))
