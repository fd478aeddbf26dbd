import json
import logging

from flowpen_core.monitoring import logs
from tests.core.monitoring.test_metrics import OWN_CODE
from tests.support.service import ENDLESS, HELLO, Service, require_sandbox


def test_each_ended_run_is_one_line_with_ids_and_none_of_the_tenants_text(tmp_path):
    require_sandbox()
    with Service(tmp_path, LOG_FORMAT="json") as service:
        admin = service.tenant()
        admin.limit(max_concurrent_runs=1)
        fine = admin.run(admin.add(HELLO), "a private question", session_id="a private session")
        failed = admin.run(admin.add(OWN_CODE))
        admin.wait_for((lost := admin.start(admin.add(ENDLESS)))["id"], "log")
        cancelled = admin.post(f"/runs/{admin.start(fine['flow_id'])['id']}/cancel")
        service.restart(kill=True)

    lines = [json.loads(line) for line in service.log.read_text().splitlines()]
    ended = [line for line in lines if line.get("event") == "run.ended"]
    assert [(line["run_id"], line["status"], line["error_code"]) for line in ended] == [
        (fine["id"], "succeeded", None),
        (failed["id"], "failed", "other"),
        (cancelled["id"], "cancelled", "cancelled"),
        (lost["id"], "failed", "worker_lost"),
    ]
    assert {line["tenant_id"] for line in ended} == {admin.tenant_id}
    assert "private" not in service.log.read_text()


def test_a_higher_level_leaves_runs_out_and_a_librarys_warning_is_json_too(tmp_path):
    require_sandbox()
    with Service(tmp_path, LOG_FORMAT="json", LOG_LEVEL="warning") as service:
        admin = service.tenant()
        admin.run(admin.add(HELLO), "hi")
        service.http.request("NO-SUCH-METHOD", "/")

    [line] = map(json.loads, service.log.read_text().splitlines())
    assert (line["level"], line["logger"]) == ("warning", "uvicorn.error")


def test_an_error_has_its_ids_types_and_stack_but_not_its_text(caplog, monkeypatch):
    monkeypatch.setattr(caplog.handler, "formatter", logs.JsonLines())
    before = logs.subject.set({"run_id": "r", "tenant_id": "t"})
    try:
        try:
            int("a private value")
        except ValueError as error:
            raise KeyError("a private key") from error
    except KeyError:
        logging.getLogger("asyncio").exception("A task failed\nfuture: a private result")
    logs.subject.reset(before)

    line = json.loads(caplog.text)
    assert (line["message"], line["run_id"], line["tenant_id"]) == ("A task failed", "r", "t")
    assert [each["type"] for each in line["exceptions"]] == ["KeyError", "ValueError"]
    assert __file__ in line["exceptions"][0]["stack"][0]
    assert "private" not in caplog.text
