import json
import socket
import textwrap

import pytest

from tests.support.deployments import in_containers
from tests.support.package_index import PASSWORD, source_package, wheel

pytestmark = in_containers

USES_ALL = """
nodes:
  code:
    use: python
    code: |
      import subprocess, greeting

      def main():
          import yaml
          said = subprocess.run(["shout", "hi"], capture_output=True, text=True).stdout.strip()
          try:
              open(greeting.__file__, "a").close()
              writable = True
          except PermissionError:
              writable = False
          return [greeting.WORD, said, yaml.__version__ == greeting.YAML, writable]
outputs: {result: "{{ code.result }}"}
"""
IMPORTS_LATE = "nodes: {code: {use: python, code: 'def main(): import cv2'}}"

SHOUT = "import sys, words\ndef main(): print(words.WORD, sys.argv[1].upper())"


@pytest.fixture(scope="module", autouse=True)
def packages(package_index):
    greeting = "import yaml\nfrom words import WORD\nYAML = yaml.__version__"
    package_index.add(
        wheel("words", "1.0", {"words.py": "WORD = 'old'"}),
        wheel("words", "2.0", {"words.py": "WORD = 'new'"}),
        wheel("greeting", "1.0", {"greeting/__init__.py": greeting}, ["words>=2"]),
        wheel("shout", "1.0", {"shout.py": SHOUT}, ["words<2"], "shout = shout:main"),
        wheel("old_tables", "1.0", {"old_tables.py": ""}, ["pandas<1"]),
        wheel("pandas", "0.25", {"pandas.py": ""}),
    )


def install(admin, requirements, **more):
    body = {"requirements": requirements, **more}
    return admin.request("PUT", "/packages?wait=true", body).json()


def stored_bytes(admin):
    return admin.get(f"/tenants/{admin.tenant_id}")["stored_bytes"]


def test_a_tenants_code_imports_its_packages_and_runs_its_programs(service, admin, package_index):
    flow_id, stranger = admin.add(USES_ALL), service.tenant()
    (refusal,) = admin.start(flow_id, expect=422)["problems"]

    made = install(admin, "\ufeff# Ours\r\nGreeting >= 1  # latest\r\n", programs=["shout"])

    assert refusal["code"] == "missing_package"
    assert "'greeting', with PUT /api/v1/packages" in refusal["message"]
    assert (made["status"], made["error"]) == ("ready", None)
    assert made["installed"] == ["greeting==1.0", "shout==1.0", "words==2.0"]
    assert " + greeting==1.0" in made["log"]
    assert admin.run(flow_id)["outputs"] == {"result": ["new", "old HI", True, False]}
    assert package_index.passwords_sent_astray == 0
    assert stranger.get("/packages") == []
    stranger.start(stranger.add(USES_ALL), expect=422)

    # A list that cannot be installed leaves the last one in force.
    failed = install(admin, ["old-tables"])
    assert "The sandbox itself has pandas==" in failed["error"]["message"]
    assert [each["status"] for each in admin.get("/packages")] == ["ready", "failed"]
    assert admin.run(flow_id)["status"] == "succeeded"

    before = stored_bytes(admin)
    admin.request("DELETE", "/packages")
    assert before - stored_bytes(admin) > made["stored_bytes"] > 2_000
    admin.start(flow_id, expect=422)
    actions = {entry["action"] for entry in admin.get(f"/tenants/{admin.tenant_id}/audit")}
    assert actions >= {"packages.changed", "packages.installed", "packages.deleted"}


def test_a_build_script_reaches_the_index_alone_and_never_its_password(admin, package_index):
    with socket.create_server(("127.0.0.1", 0)) as canary:
        address = f"127.0.0.1:{canary.getsockname()[1]}"
        admin.limit(egress_allow=[address])
        backend = f"""
            import json, os, urllib.request

            def read(url):
                try:
                    return urllib.request.urlopen(url, timeout=30).read().decode()
                except OSError as error:
                    return str(error)

            page = read(os.environ["UV_DEFAULT_INDEX"] + "words/")
            print("environment:", json.dumps(dict(os.environ)))
            print("page:", json.dumps(page))
            raise SystemExit("canary: " + read("http://{address}/"))
        """
        package_index.add(source_package("nosy", "1.0", textwrap.dedent(backend)))

        made = install(admin, ["nosy"])

        canary.setblocking(False)
        with pytest.raises(BlockingIOError):
            canary.accept()
    log = "\n".join(made["log"])
    assert (made["status"], made["error"]["code"]) == ("failed", "install_failed")
    assert "words-2.0-py3-none-any.whl" in log
    assert "only the package index is open" in log
    assert PASSWORD not in json.dumps(made)
    assert package_index.url.rpartition("@")[2].partition("/")[0] not in json.dumps(made)


def test_a_missing_import_during_a_run_names_its_package(admin):
    error = admin.run(admin.add(IMPORTS_LATE))["error"]

    assert error["code"] == "missing_package"
    assert "'opencv-python-headless' with PUT /api/v1/packages" in error["message"]


def test_a_list_is_custom_code_and_names_only_packages(admin):
    address = {"requirements": ["a @ https://example.com/a.whl"]}
    assert "package index" in admin.request("PUT", "/packages", address, expect=422).text

    admin.patch(f"/tenants/{admin.tenant_id}/policy", {"allow_custom_components": False})
    admin.request("PUT", "/packages", {"requirements": ["words"]}, expect=403)
    assert admin.get("/packages") == []
