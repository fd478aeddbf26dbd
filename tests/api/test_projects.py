from tests.support.service import HELLO


def test_a_flow_starts_in_the_default_project_and_can_move(admin):
    (default,) = admin.get("/projects/")
    flow = admin.upload(HELLO)[0]
    support, again = (admin.post("/projects/", {"name": "Support"}, expect=201) for _ in range(2))
    assert (flow["folder_id"], again["name"]) == (default["id"], "Support (1)")

    admin.patch(f"/flows/{flow['id']}", {"folder_id": support["id"]})
    copy = admin.post(f"/flows/{flow['id']}/duplicate")

    inside = admin.get(f"/projects/{support['id']}")["flows"]
    assert [each["id"] for each in inside] == [flow["id"], copy["id"]]
    assert admin.get(f"/flows/?folder_id={default['id']}") == []
    admin.patch(f"/projects/{again['id']}", {"name": "Support"}, expect=409)


def test_a_flow_cannot_move_to_another_tenants_project(service, admin):
    (theirs,) = service.tenant().get("/projects/")

    admin.patch(f"/flows/{admin.add(HELLO)}", {"folder_id": theirs["id"]}, expect=404)
    admin.upload(HELLO, params={"folder_id": theirs["id"]}, expect=404)


def test_a_project_is_deleted_with_its_flows_unless_it_is_the_default(admin):
    kept, gone = admin.add(HELLO), admin.add(HELLO)
    project = admin.post("/projects/", {"name": "Old", "flows_list": [gone]})

    admin.request("DELETE", f"/projects/{project['id']}", expect=204)
    admin.request("DELETE", f"/projects/{admin.tenant_id}", expect=409)

    assert [flow["id"] for flow in admin.get("/flows/")] == [kept]


def test_a_flow_of_any_format_keeps_how_it_is_offered_as_a_tool(admin):
    path = f"/flows/{admin.add(HELLO)}"
    offer = {"mcp_enabled": True, "action_name": "greet", "action_description": "Greets."}

    admin.patch(path, offer)

    assert admin.get(path).items() >= offer.items()
    assert admin.patch(path, {"action_name": None})["action_name"] is None
