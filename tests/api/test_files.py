import io
import json
import random
import zipfile

import pytest

from flowpen_core.store.files import MAX_UPLOAD_BYTES
from tests.support.deployments import on_one_machine
from tests.support.langflow_flows import unzipped


@pytest.fixture
def stored(service, request):
    """Gives the keys that the store holds for a tenant."""

    def keys(tenant_id):
        if url := service.environment.get("FLOWPEN_FILES_URL"):
            return request.getfixturevalue("s3").keys(f"{url}/{tenant_id}")
        return [path.name for path in service.data_dir.glob(f"files/{tenant_id}/*")]

    return keys


@pytest.mark.parametrize("length", [0, 5, 21 * 2**20])
def test_a_file_is_uploaded_listed_downloaded_and_deleted(admin, stored, length):
    content = random.Random(0).randbytes(length)

    file = admin.add_file("Zoë's notes.v2.txt", content)

    assert (file["name"], file["size"]) == ("Zoë's notes.v2", length)
    assert admin.get(admin.files) == admin.get(f"{admin.files}/") == [file]
    url = f"{admin.files}/{file['id']}"
    assert admin.request("GET", url).content == content
    admin.request("DELETE", url)
    admin.get(url, expect=404)
    assert (admin.get(admin.files), stored(admin.tenant_id)) == ([], [])
    actions = [line["action"] for line in admin.get(f"/tenants/{admin.tenant_id}/audit")]
    assert actions[:2] == ["file.deleted", "file.uploaded"]


def test_a_page_is_served_as_an_attachment(admin):
    part = ("page.html", b"<script></script>", "text/html")
    file = admin.post(f"{admin.files}/", files={"file": part})

    headers = admin.request("GET", f"{admin.files}/{file['id']}").headers

    assert headers["content-disposition"] == "attachment; filename*=UTF-8''page.html"
    assert headers["content-type"] == "application/octet-stream"
    assert headers["x-content-type-options"] == "nosniff"


def test_a_name_is_only_a_label(admin, stored, tmp_path):
    (canary := tmp_path / "canary.txt").write_text("untouched")

    files = [admin.add_file(name, b"new") for name in (str(canary), "../canary.txt")]

    assert [file["path"] for file in files] == [f"{file['id']}/canary.txt" for file in files]
    assert sorted(stored(admin.tenant_id)) == sorted(file["id"] for file in files)
    assert canary.read_text() == "untouched"
    for name in "..", "folder/", "n" * 256:
        assert "needs a name" in admin.add_file(name, b"", expect=422)["detail"]


def test_an_option_that_we_lack_is_refused_by_name(admin):
    refusal = admin.add_file("a.txt", b"", params={"append": "true"}, expect=422)

    assert "'append'" in refusal["detail"]


def test_files_count_against_the_tenants_space(admin, stored):
    admin.limit(max_stored_mb=1)
    first = admin.add_file("a", bytes(600_000))

    assert "max_stored_mb" in admin.add_file("b", bytes(600_000), expect=413)["detail"]

    assert stored(admin.tenant_id) == [first["id"]]
    admin.request("DELETE", f"{admin.files}/{first['id']}")
    admin.add_file("b", bytes(600_000))


def test_a_file_past_the_size_limit_is_refused(admin):
    assert "100 MiB" in admin.add_file("a", bytes(MAX_UPLOAD_BYTES + 1), expect=413)["detail"]


def test_files_go_into_the_export_and_are_deleted_with_the_tenant(service, admin, stored):
    other = service.tenant()
    file, kept = admin.add_file("notes.txt", b"ours"), other.add_file("notes.txt", b"theirs")

    export = service.operator.request("GET", f"/tenants/{admin.tenant_id}/export")
    service.operator.request("DELETE", f"/tenants/{admin.tenant_id}")

    with zipfile.ZipFile(io.BytesIO(export.content)) as archive:
        assert archive.read(f"files/{file['id']}") == b"ours"
        assert json.loads(archive.read("files.jsonl"))["name"] == "notes.txt"
    assert (stored(admin.tenant_id), stored(other.tenant_id)) == ([], [kept["id"]])


@on_one_machine
def test_files_are_renamed_read_as_text_and_handled_together(admin):
    ids = [admin.add_file("a.txt", content)["id"] for content in ("één".encode(), b"\xff")]

    archive = admin.request("POST", f"{admin.files}/batch/", ids).content
    renamed = admin.request("PUT", f"{admin.files}/{ids[0]}?name=notes").json()

    assert unzipped(archive) == {"a.txt": "één".encode(), f"{ids[1]} a.txt": b"\xff"}
    assert renamed["path"] == f"{ids[0]}/notes.txt"
    assert admin.get(f"{admin.files}/{ids[0]}?return_content=true") == "één"
    admin.get(f"{admin.files}/{ids[1]}?return_content=true", expect=422)
    admin.request("DELETE", f"{admin.files}/batch/", ids)
    assert admin.get(admin.files) == []


def test_a_flows_files_are_kept_apart_by_runner_and_go_with_the_flow(admin):
    flow_id = admin.add("nodes: {}")
    one, other = admin.colleague("runner"), admin.colleague("runner")

    path = one.post(f"/files/upload/{flow_id}", files={"file": ("a.txt", b"mine")})["file_path"]

    (name,) = one.get(f"/files/list/{flow_id}")["files"]
    for place in path, f"{flow_id}/{name}":
        assert one.request("GET", f"/files/download/{place}").content == b"mine"
        other.get(f"/files/download/{place}", expect=404)
        other.request("DELETE", f"/files/delete/{place}", expect=404)
    admin.request("DELETE", f"/flows/{flow_id}")
    assert admin.get(admin.files) == []
