import json
import subprocess

from tests.support import oracle
from tests.support.model_server import ModelServer
from tests.support.service import EXAMPLES, FLOWPEN, Service

SECRET = "canary-0f3c9a71d2"


def test_secrets_are_write_only_and_encrypted_at_rest(service, admin):
    provider = {"name": "p", "base_url": "https://models.example/v1", "api_key": SECRET}
    answers = [
        admin.post("/variables/", {"name": "TOKEN", "value": SECRET, "type": "Credential"}),
        admin.post("/providers", provider),
        admin.post("/providers", provider | {"fallback": SECRET}, expect=422),
        admin.get("/variables/"),
        admin.get("/providers"),
    ]

    assert (answers[0]["value"], answers[0]["has_value"]) == (None, True)
    assert SECRET not in json.dumps(answers)
    assert SECRET.encode() not in service.stored_bytes()
    assert admin.key.encode() not in service.stored_bytes()


def test_no_change_reveals_or_redirects_a_secret(admin):
    variable = admin.post("/variables/", {"name": "TOKEN", "value": SECRET})
    provider = admin.post(
        "/providers", {"name": "p", "base_url": "https://a.example", "api_key": "k"}
    )

    admin.patch(f"/variables/{variable['id']}", {"type": "Generic"}, expect=422)
    admin.patch(f"/providers/{provider['id']}", {"base_url": "https://b.example"}, expect=422)


def test_a_run_gets_only_its_variables_and_reports_no_secret(service, admin):
    admin.post("/variables/", {"name": "TOKEN", "value": SECRET})
    admin.post("/variables/", {"name": "OTHER", "value": "not named by the flow"})
    town = admin.post("/variables/", {"name": "TOWN", "value": "Tromsø", "type": "Generic"})
    admin.patch(f"/variables/{town['id']}", {"value": "Stavanger"})
    flow_id = admin.add("""
    nodes:
      say: {use: reply, with: {text: "{{ vars.TOWN }} {{ vars.TOKEN }}"}}
      leak:
        use: python
        after: say
        code: |
          from flowpen import Component

          class Leak(Component):
              def run(self, context):
                  self.log(context.job.variables)
                  raise ValueError(context.job.variables["TOKEN"])
    """)

    events = admin.events(admin.start(flow_id)["id"])

    (log,) = (event.data["message"] for event in events if event.name == "log")
    assert log == str({"TOWN": "Stavanger", "TOKEN": "********"})
    assert events[-1].data["text"] == "Stavanger ********"
    assert SECRET not in str(events)
    assert SECRET.encode() not in service.stored_bytes()


def test_a_nodes_address_never_redirects_a_key(admin, model):
    admin.use_model(model, default_model="house-model")
    with ModelServer() as other:
        admin.limit(egress_allow=[model.address, other.address])
        node = f"{{use: model, with: {{prompt: hi, model: x, base_url: '{other.base_url}'}}}}"

        run = admin.run(admin.add(f"nodes: {{answer: {node}}}"))

    assert (run["status"], other.requests) == ("succeeded", [])
    assert model.requests[0].body["model"] == "house-model"


def test_a_provider_on_a_private_address_needs_the_operators_leave(admin, model):
    admin.use_model(model)
    admin.limit(egress_allow=[])

    run = admin.run(admin.add(EXAMPLES / "05-assistant.yaml"), "hi")

    assert (run["error"]["code"], model.requests) == ("egress_denied", [])
    assert "FLOWPEN_EGRESS_ALLOW" in run["error"]["message"]


LOGS_ITS_KEY = """
from lfx.custom import Component
from lfx.io import Output, SecretStrInput
from lfx.schema import Message

class Caller(Component):
    inputs = [SecretStrInput(name="api_key")]
    outputs = [Output(name="length", method="measure")]

    def measure(self) -> Message:
        self.log(self.api_key)
        return Message(text=str(len(self.api_key)))
"""


def test_a_secret_typed_into_a_flow_moves_to_the_secret_store(service, admin):
    export = oracle.export()
    export.add_custom(LOGS_ITS_KEY)
    document = export.to_json()
    field = document["data"]["nodes"][0]["data"]["node"]["template"]["api_key"]
    field |= {"value": SECRET, "load_from_db": False}

    flow = admin.post("/flows/", document)
    admin.post("/flows/", document)
    admin.patch(f"/flows/{flow['id']}", {"data": flow["data"]})

    events = admin.events(admin.start(flow["id"])["id"])
    exported = admin.get(f"/flows/{flow['id']}/export?version=1")
    assert list(events[-1].data["outputs"].values()) == [str(len(SECRET))]
    assert SECRET not in str([flow, events, exported])
    assert len(admin.get("/variables/")) == 1


def test_the_encryption_key_can_be_rotated(tmp_path):
    flow = """
    nodes:
      n: {use: python, with: {x: "{{ vars.TOKEN }}"}, code: "def main(x): return len(x)"}
    outputs: {length: "{{ n.result }}"}
    """
    service = Service(tmp_path)
    with service:
        admin = service.tenant()
        admin.post("/variables/", {"name": "TOKEN", "value": SECRET})
        flow_id = admin.add(flow)
    key_file = service.data_dir / "secret.key"
    first_key = key_file.read_text()

    subprocess.run([*FLOWPEN, "rotate-key"], env=service.environment, check=True)
    second_key = key_file.read_text()
    key_file.unlink()
    service.environment |= {"FLOWPEN_SECRET_KEY": "third", "FLOWPEN_OLD_SECRET_KEYS": second_key}
    with service:
        del service.environment["FLOWPEN_OLD_SECRET_KEYS"]
        service.restart()

        assert first_key != second_key
        assert admin.run(flow_id)["outputs"] == {"length": len(SECRET)}
