"""What a flow may call, and what is checked of the flows that it calls."""

INNER = """
name: Inner
inputs: {word: {}}
nodes:
  shout:
    use: python
    with: {word: "{{ inputs.word }}", key: "{{ vars.KEY }}"}
    code: "def main(word, key): print(key); return word.upper() + ' ' + key"
  say: {use: reply, with: {text: "{{ shout.result }}"}}
"""
SECRET = "the-inner-secret"


def calling(name, target):
    return f"""
    name: {name}
    inputs: {{word: {{default: hi}}}}
    nodes:
      inner: {{use: run_flow, with: {{flow: {target}, inputs: {{word: "{{{{ inputs.word }}}}"}}}}}}
      say: {{use: reply, with: {{text: "({{{{ inner.text }}}})"}}}}
    """


def refusal(client, flow_id, status):
    (problem,) = client.start(flow_id, expect=status)["problems"]
    return problem["code"], problem["node"]


def test_needs_policy_and_rights_hold_through_every_level(admin):
    outer = admin.add(calling("Outer", "Middle"))
    assert refusal(admin, outer, 422) == ("missing_flow", "inner")
    admin.add(calling("Middle", "from-elsewhere"))
    inner = admin.add(INNER)
    assert refusal(admin, outer, 422) == ("missing_flow", "Middle/inner")
    admin.request("PUT", "/bindings", {"kind": "flow", "name": "from-elsewhere", "to": inner})
    assert refusal(admin, outer, 422) == ("missing_variable", "Inner/shout")
    admin.post("/variables/", {"name": "KEY", "value": SECRET})
    assert admin.get(f"/flows/{outer}/check")["runnable"]

    events = admin.events(admin.start(outer, session_id="s")["id"])
    assert events[-1].data["text"] == "((HI ********))"
    assert "shout" in [each.data.get("node") for each in events if each.name == "tool.progress"]
    assert SECRET not in repr(events)
    assert admin.get(f"/flows/{inner}/messages", params={"session_id": "s"}) == []

    limited = admin.colleague("runner", flow_id=outer)
    assert refusal(limited, outer, 403) == ("flow_forbidden", "inner")
    admin.request("PUT", "/bindings", {"kind": "flow", "name": "Middle", "to": "Middle"})
    assert limited.run(outer, inputs={"word": "yo"})["text"] == "((YO ********))"

    admin.patch(f"/tenants/{admin.tenant_id}/policy", {"allow_custom_components": False})
    assert refusal(admin, outer, 403) == ("custom_code_forbidden", "Inner/shout")


def test_a_provider_keeps_its_version_and_only_what_can_run_is_called(service, admin):
    first = "name: Greeter\nnodes: {ask: {use: chat_input}, say: {use: reply, with: {text: One}}}"
    greeter = admin.add(first)
    wanted = {"name": "greet", "kind": "flow", "settings": {"flow": "Greeter", "tool": "greet"}}
    saved = admin.post("/tools/providers", wanted)
    assert saved["settings"] == {"flow": greeter, "version": 1, "tool": "greet"}

    asking = {"flowpen": 1, "name": "Greeter", "nodes": {"wait": {"use": "ask"}}}
    admin.request("PUT", f"/flows/{greeter}", asking)
    (tool,) = admin.get("/tools/providers/greet/tools")
    assert (tool["name"], tool["parameters"]["required"]) == ("greet", ["input_value"])
    call = {"tool": "greet", "arguments": {"input_value": "a"}}
    assert admin.post("/tools/providers/greet/call", call)["text"] == "One"
    user = admin.add("nodes: {it: {use: toolset, with: {provider: greet}}}")
    assert refusal(admin.colleague("runner", flow_id=user), user, 403) == ("flow_forbidden", "it")

    newest = admin.add("nodes: {inner: {use: run_flow, with: {flow: Greeter}}}")
    assert "'Greeter', which can pause" in admin.start(newest, expect=422)["detail"]
    assert (
        "can pause" in admin.post("/tools/providers", wanted | {"name": "b"}, expect=422)["detail"]
    )
    future = admin.add("nodes: {inner: {use: run_flow, with: {flow: Greeter, version: 9}}}")
    assert "no version 9" in admin.start(future, expect=422)["detail"]

    stranger = service.tenant()
    stranger.post("/tools/providers", wanted | {"settings": {"flow": greeter}}, expect=404)
    assert refusal(stranger, stranger.add(calling("Thief", greeter)), 422)[0] == "missing_flow"
