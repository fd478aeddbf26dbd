import json

from tests.support.model_server import ModelServer
from tests.support.service import EXAMPLES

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
