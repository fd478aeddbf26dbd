import json
from uuid import uuid4

from tests.support import oracle
from tests.support.deployments import on_one_machine
from tests.support.flows import flow_file
from tests.support.langflow_flows import echo, unzipped, zipped
from tests.support.service import EXAMPLES, HELLO


@on_one_machine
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


@on_one_machine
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


@on_one_machine
def test_a_flow_of_any_format_keeps_how_it_is_offered_as_a_tool(admin):
    path = f"/flows/{admin.add(HELLO)}"
    offer = {"mcp_enabled": True, "action_name": "greet", "action_description": "Greets."}

    admin.patch(path, offer)

    assert admin.get(path).items() >= offer.items()
    assert admin.patch(path, {"action_name": None})["action_name"] is None


@on_one_machine
def test_a_langflow_archive_brings_in_every_flow_and_says_what_each_needs(admin):
    ready, broken = echo("Ready"), echo("Broken")
    broken["data"]["edges"][0]["source"] = "gone"
    files = {"Ready.json": ready, "Broken.json": broken, "__MACOSX/._Ready.json": b"\0"}
    archive = zipped(files | {"Chat.json": oracle.starter("Basic Prompting"), "notes.txt": b""})

    flows = admin.post(
        "/projects/upload/", files={"file": ("20260101_120000_Support_flows.zip", archive)}
    )

    assert admin.get(f"/projects/{flows[0]['folder_id']}")["name"] == "Support"
    assert [flow["runnable"] for flow in flows] == [True, False, False]
    assert "gone" in flows[1]["problems"][0]["message"]
    assert flows[2]["problems"][0]["code"] == "missing_model"
    assert admin.run(ready["id"], "by its old id")["text"] == "Heard: by its old id"
    admin.start(broken["id"], "hi", expect=422)


def test_an_old_id_leads_to_each_tenants_own_flow_and_to_the_first_that_had_it(service, admin):
    file, other = echo(), service.tenant()
    first, second = (admin.upload(json.dumps(file).encode())[0] for _ in range(2))
    theirs = other.add(json.dumps(file | {"name": "Theirs"}).encode())

    assert [each.get(f"/flows/{file['id']}")["name"] for each in (admin, other)] == [
        "Echo",
        "Theirs",
    ]
    assert (first["original_id"], second["warnings"][0]["code"]) == (file["id"], "id_taken")
    admin.get(f"/flows/{theirs}", expect=404)


@on_one_machine
def test_a_project_moves_to_another_tenant_with_its_labels_and_every_format(service, admin):
    ids = [admin.post("/flows/", echo())["id"], admin.add(EXAMPLES / "01-hello.yaml")]
    labels = {"name": "Greeter", "tags": ["a"], "mcp_enabled": False, "action_name": "greet"}
    admin.patch(f"/flows/{ids[1]}", labels)
    archive = admin.request("GET", f"/projects/download/{admin.tenant_id}").content

    other = service.tenant()
    _, greeter = other.post("/projects/upload/", content=archive)

    assert list(unzipped(archive)) == ["Echo.json", "Greeter.json"]
    assert greeter.items() >= labels.items()
    export = other.request("GET", f"/flows/{ids[1]}/export")
    assert export.content == (EXAMPLES / "01-hello.yaml").read_bytes()


@on_one_machine
def test_a_project_with_a_bad_file_leaves_nothing_behind_and_names_it(admin):
    files = {"good.yaml": flow_file(HELLO), "bad.json": {"not": "a flow"}}
    too_long = {"folder_name": "A", "flows": [echo(), echo("x" * 300)]}

    answer = admin.post("/projects/upload/", content=zipped(files), expect=422)
    admin.post("/projects/upload/", too_long, expect=422)

    assert "(in 'bad.json')" in answer["detail"]
    assert (admin.get("/flows/"), len(admin.get("/projects/"))) == ([], 1)


@on_one_machine
def test_a_project_can_keep_the_id_that_it_had(admin):
    path = f"/projects/{uuid4()}"

    made = admin.request("PUT", path, {"name": "Kept"}, expect=201).json()
    admin.request("PUT", path, {"name": "Renamed"}, expect=200)

    assert (admin.get(path)["id"], admin.get(path)["name"]) == (made["id"], "Renamed")


def test_flows_are_listed_in_pages_with_or_without_their_data(admin):
    flows = [{"name": f"Flow {n:03}", "data": {"nodes": [], "edges": []}} for n in range(130)]
    admin.post("/flows/batch/", {"flows": flows}, expect=201)

    page = admin.get("/flows/?get_all=false&page=3&size=60")
    found = admin.get(f"/projects/{admin.tenant_id}?page=1&size=2&search=OW 12")["flows"]

    assert [{key: each[key] for key in ("name", "data")} for each in admin.get("/flows/")] == flows
    assert (page["total"], page["pages"], page["items"][0]["name"]) == (130, 3, "Flow 120")
    assert (found["total"], len(found["items"])) == (10, 2)
    assert "data" not in admin.get("/flows/?header_flows=true")[0]
    assert "data" not in admin.colleague("runner").get("/flows/")[0]
    ids = [each["id"] for each in page["items"]]
    assert admin.request("DELETE", "/flows/", [*ids, "gone"]).json() == {"deleted": 10}
