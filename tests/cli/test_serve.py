import re
import shutil

import pytest

from tests.support.service import ENDLESS, EXAMPLES, HELLO, Client, Service, require_sandbox


@pytest.fixture(autouse=True)
def _sandbox():
    require_sandbox()


def test_the_first_start_shows_its_keys_once_and_adds_the_folder_once(tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "flows")
    (folder / "broken.json").write_text("{")
    with Service(tmp_path, folder, ADMIN_KEY="") as service:
        operator, admin = (
            Client(service, key) for key in re.findall(r"=(fp-\S+)", service.welcome)
        )
        assert service.address.startswith("http://127.0.0.1:")
        assert [tenant["name"] for tenant in operator.get("/tenants")] == ["default"]
        assert "broken.json was not added: the file is not valid JSON" in service.log.read_text()
        admin.request("DELETE", "/flows/triage")
        hello = folder / "01-hello.yaml"
        hello.write_text(hello.read_text().replace("You said", "I heard"))

        service.restart()

        assert "fp-" not in service.welcome
        names = [flow["name"] for flow in admin.get("/flows/")]
        assert "Hello" in names and "Triage" not in names
        assert len(names) == len(list(EXAMPLES.glob("*.yaml"))) - 1
        assert admin.run("hello", "hi")["text"] == "I heard: hi"
        for key in "", " ", operator.key[:-1]:
            Client(service, "x").get("/tenants", headers={"x-api-key": key.strip()}, expect=401)


@pytest.mark.parametrize("kill", [True, False], ids=["killed", "stopped"])
def test_no_acknowledged_run_is_lost_or_stuck_after_a_restart(tmp_path, kill):
    with Service(tmp_path, DRAIN_S=0) as service:
        admin = service.tenant()
        admin.limit(max_concurrent_runs=1)
        hello = admin.add(HELLO)
        done = admin.run(hello, "before")
        running = admin.start(admin.add(ENDLESS))["id"]
        seen = admin.wait_for(running, "log")
        queued = [admin.start(hello, str(number))["id"] for number in range(5)]

        service.restart(kill=kill)

        lost = admin.events(running, after=seen.id)[-1].data
        assert (lost["status"], lost["error"]["code"]) == ("failed", "worker_lost")
        texts = [admin.events(run_id)[-1].data["text"] for run_id in queued]
        assert texts == [f"You said: {number}" for number in range(5)]
        assert admin.get(f"/runs/{done['id']}") == done


def test_a_start_that_would_harm_the_data_is_refused(flowpen, tmp_path):
    with Service(tmp_path) as service:
        port = service.address.rpartition(":")[2]
        assert "Address already in use" in flowpen("serve", "--port", port, expect=1).stderr
        assert "another Flowpen server" in flowpen("serve", "--port", 0, expect=1).stderr

    assert "another key" in flowpen("serve", "--port", 0, expect=1, SECRET_KEY="other").stderr
