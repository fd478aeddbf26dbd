"""A run stays queued until a worker has its tenant's sandbox."""

import subprocess
import uuid

from tests.support.servers import scaled
from tests.support.service import ENDLESS, HELLO, Service, require_sandbox


def test_a_run_that_waits_for_a_sandbox_outlives_its_worker(tmp_path):
    require_sandbox()
    with Service(tmp_path, MAX_SANDBOXES=1) as service:
        ann, bob = service.tenant(), service.tenant()
        ann.wait_for(ann.start(ann.add(ENDLESS))["id"], "log")
        run_id = bob.start(bob.add(HELLO), "hi")["id"]
        assert bob.get(f"/runs/{run_id}")["status"] == "queued"

        service.restart(kill=True)

        assert bob.events(run_id)[-1].data["text"] == "You said: hi"


def test_a_worker_that_can_start_no_sandbox_leaves_runs_to_the_others(tmp_path, postgres, redis):
    settings, name = scaled(postgres, redis, docker=True), f"flowpen-test-copy:{uuid.uuid4()}"
    subprocess.run(["docker", "tag", settings["SANDBOX_IMAGE"], name], check=True)
    service = Service(tmp_path, workers=2, LEASE_S=9, **settings)
    broken, sound = service.workers
    broken.environment = service.environment | {"FLOWPEN_SANDBOX_IMAGE": name}
    with service:
        subprocess.run(["docker", "rmi", name], check=True, capture_output=True)
        admin = service.tenant()
        flow_id = admin.add(HELLO)

        assert {admin.run(flow_id, "hi")["status"] for _ in range(4)} == {"succeeded"}

        sound.stop()
        error = admin.run(flow_id, "hi")["error"]
        assert (error["code"], name in error["message"]) == ("unavailable", True)
