import io
import json
import zipfile

import pytest

from flowpen.limits import MAX_FILE_BYTES
from tests.support import oracle
from tests.support.deployments import on_one_machine
from tests.support.flows import flow_file
from tests.support.langflow_flows import echo, unzipped
from tests.support.service import EXAMPLES, HELLO


def saying(text):
    return {
        "flowpen": 1,
        "name": "Sayer",
        "nodes": {"say": {"use": "reply", "with": {"text": text}}},
    }


def test_an_export_is_the_file_that_was_uploaded(admin):
    content = b"\xef\xbb\xbf# A comment\r\n" + flow_file(HELLO).replace(b"\n", b"\r\n")
    flow_id = admin.add(content)
    admin.patch(f"/flows/{flow_id}", {"name": '问候 "1"/..'})

    export = admin.request("GET", f"/flows/{flow_id}/export")

    assert export.content == content
    assert export.headers["content-disposition"].endswith("''%E9%97%AE%E5%80%99%20_1____.yaml")


def test_each_save_is_a_version_and_an_old_one_can_be_restored(admin):
    flow_id = admin.post("/flows/", saying("one"), expect=201)["id"]
    admin.patch(f"/flows/{flow_id}", {"data": saying("two")})
    admin.request("PUT", f"/flows/{flow_id}", saying("three"))
    assert admin.run(flow_id)["text"] == "three"

    admin.post(f"/flows/{flow_id}/versions/1/restore")

    run = admin.run(flow_id)
    assert (run["text"], run["flow_version"]) == ("one", 4)
    assert [each["version"] for each in admin.get(f"/flows/{flow_id}/versions")] == [1, 2, 3, 4]
    assert admin.get(f"/flows/{flow_id}/export?version=2") == saying("two")


def test_a_langflow_flow_keeps_its_shape_through_a_change(admin):
    original = json.loads(oracle.starter("Basic Prompting"))
    flow = admin.post("/flows/", original)

    changed = admin.patch(f"/flows/{flow['id']}", flow | {"endpoint_name": "basic"})

    assert changed["data"] == admin.get("/flows/basic")["data"] == original["data"]
    assert admin.post("/flows/download/", [flow["id"]]) == original | {
        "endpoint_name": "basic",
        "mcp_enabled": flow["mcp_enabled"],
    }


def test_names_that_clash_get_a_number(admin):
    flows = [admin.upload(EXAMPLES / "01-hello.yaml")[0] for _ in range(3)]

    assert [flow["name"] for flow in flows] == ["Hello", "Hello (1)", "Hello (2)"]
    assert [flow["endpoint_name"] for flow in flows] == ["hello", "hello-1", "hello-2"]
    admin.patch("/flows/hello-1", {"endpoint_name": "hello"}, expect=409)
    assert admin.post("/flows/hello/duplicate")["name"] == "Hello (3)"


def test_several_flows_come_in_together_or_not_at_all_and_leave_as_a_zip(admin):
    admin.upload(json.dumps({"flows": [saying("a"), {}]}).encode(), expect=422)
    assert admin.get("/flows/") == []

    flows = admin.upload(json.dumps({"flows": [saying("a"), saying("b")]}).encode())
    answer = admin.request("POST", "/flows/download/", [flow["id"] for flow in flows])

    with zipfile.ZipFile(io.BytesIO(answer.content)) as archive:
        files = [json.loads(archive.read(name)) for name in archive.namelist()]
    assert files == [saying("a"), saying("b")]


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (b'{"name": "not a flow"}', 422, "not a flow"),
        (b'{"data": {"nodes": [', 422, "not valid JSON"),
        (flow_file("nodes: {a: {use: teleport}}"), 422, "node 'a': unknown component"),
        (flow_file("endpoint_name: a/b\nnodes: {}"), 422, "endpoint name"),
        (b"[" * 5_000, 413, "nested more than 100"),
        (b" " * (MAX_FILE_BYTES + 1), 413, "larger than 20 MiB"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_and_not_stored(admin, content, status, cause):
    assert cause in admin.upload(content, expect=status)["detail"]
    assert admin.get("/flows/") == []


def test_storing_and_checking_a_flow_runs_none_of_its_code(admin, tmp_path):
    canary = tmp_path / "canary"
    code = f"open({str(canary)!r}, 'w').close()\ndef main(): pass"
    flow = {"flowpen": 1, "nodes": {"code": {"use": "python", "code": code}}}

    flow_id = admin.post("/flows/", flow)["id"]
    admin.get(f"/flows/{flow_id}/check")
    run = admin.run(flow_id)

    assert "FileNotFoundError" in run["error"]["message"]
    assert not canary.exists()


def test_a_flows_code_is_limited_in_all_with_each_source_counted_once(admin):
    def flow(marks):
        code = "def main(): pass\n#" + "x" * 450_000
        nodes = {f"n{n}": {"use": "python", "code": code + mark} for n, mark in enumerate(marks)}
        return {"flowpen": 1, "nodes": nodes}

    admin.post("/flows/", flow("aaaaa"))
    assert "2,000,000 characters" in admin.post("/flows/", flow("abcde"), expect=413)["detail"]


@on_one_machine
def test_a_locked_or_stale_flow_takes_no_new_version(admin):
    path, data = f"/flows/{admin.post('/flows/', saying('one'))['id']}", {"data": saying("two")}
    admin.patch(path, {"locked": True})

    assert admin.patch(path, data, expect=409)["problems"][0]["code"] == "locked"
    assert admin.patch(path, data | {"locked": False, "base_version": 1})["version"] == 2
    admin.patch(path, data | {"base_version": 1}, expect=409)


@on_one_machine
def test_each_example_can_be_stored_as_it_is_listed(admin):
    examples = admin.get("/flows/basic_examples/")

    stored = admin.post("/flows/batch/", {"flows": examples})

    assert len(stored) == len(list(EXAMPLES.glob("*.yaml")))
    assert admin.run("hello", "hi")["text"] == "You said: hi"


@on_one_machine
def test_a_download_runs_on_lfx_however_the_flow_came_in(admin):
    graph, changed = echo()["data"], echo(template="Changed: {said}")["data"]
    ids = [admin.post("/flows/", graph)["id"], admin.post("/flows/", echo())["id"]]
    admin.patch(f"/flows/{ids[1]}", {"name": "Renamed", "data": changed})

    files = unzipped(admin.request("POST", "/flows/download/", ids).content)

    answers = {name: oracle.run(file, "hi").text for name, file in files.items()}
    assert answers == {"Untitled.json": "Heard: hi", "Renamed.json": "Changed: hi"}
    assert json.loads(files["Renamed.json"])["name"] == "Renamed"
