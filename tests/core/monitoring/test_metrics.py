import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.servers import Postgres, scaled, until
from tests.support.service import ENDLESS, EXAMPLES, OPERATOR_KEY, PATIENCE_S, Client, Service

METRICS_KEY = "the-metrics-key-of-these-tests"

OWN_CODE = """
nodes:
  fail:
    use: python
    code: |
      from flowpen.errors import RunError

      def main():
          raise RunError("a private message", code="a_private_code")
"""


@pytest.fixture(scope="module")
def own(deployment, tmp_path_factory):
    folder = tmp_path_factory.mktemp("metrics")
    with Service(folder, METRICS_KEY=METRICS_KEY, DRAIN_S=0, **deployment()) as running:
        yield running


def ask(process, key=METRICS_KEY):
    headers = {"authorization": f"Bearer {key}".strip()}
    url = f"{process.address}/metrics"
    return httpx2.get(url, headers=headers, trust_env=False, timeout=PATIENCE_S)


def scrape(process):
    """By name and labels' values."""
    families = text_string_to_metric_families(ask(process).raise_for_status().text)
    return {
        " ".join([sample.name.removeprefix("flowpen_"), *filter(None, sample.labels.values())]): (
            sample.value
        )
        for family in families
        for sample in family.samples
    }


def worker_of(service):
    return (service.workers or service.apis)[0]


def test_the_metrics_key_opens_the_metrics_and_nothing_else(own):
    keys = METRICS_KEY, OPERATOR_KEY, own.tenant().key, "wrong", ""

    for process in own.apis + own.workers:
        assert [ask(process, key).status_code for key in keys] == [200, 200, 403, 401, 401]
    for path in "/tenants", "/whoami", "/openapi.json":
        Client(own, METRICS_KEY).get(path, expect=401)


def test_every_process_shows_the_whole_installations_queue(own):
    admin = own.tenant()
    admin.limit(max_concurrent_runs=1)
    flow_id = admin.add(ENDLESS)
    admin.wait_for(first := admin.start(flow_id)["id"], "log")
    waiting = [admin.start(flow_id)["id"] for _ in range(2)]

    for figures in map(scrape, own.apis + own.workers):
        assert [figures[name] for name in ("runs_queued", "runs_running", "workers")] == [2, 1, 1]
        assert figures["oldest_queued_run_age_seconds"] > 0

    cancelled = scrape(own.apis[0])["runs_ended_total cancelled cancelled"]
    for run_id in waiting:
        admin.post(f"/runs/{run_id}/cancel")
    assert scrape(own.apis[0])["runs_ended_total cancelled cancelled"] == cancelled + 2
    admin.post(f"/runs/{first}/cancel")
    figures = scrape(own.apis[0])
    assert figures["runs_queued"] == figures["oldest_queued_run_age_seconds"] == 0


def test_a_worker_counts_its_runs_sandboxes_and_tokens(own, model):
    admin, before = own.tenant(), scrape(worker_of(own))
    admin.use_model(model)

    usage = admin.run(admin.add(EXAMPLES / "05-assistant.yaml"), "Hello there")["usage"]
    assert admin.run(admin.add(OWN_CODE))["error"]["code"] == "a_private_code"

    until(lambda: scrape(worker_of(own))["runs_ended_total other failed"])
    after = scrape(worker_of(own))
    expected = {
        "runs_ended_total succeeded": 1,
        "runs_ended_total other failed": 1,
        "run_queue_wait_seconds_count": 2,
        "run_duration_seconds_bucket 600.0": 2,
        "sandboxes_warm": 1,
        "sandbox_cold_starts_total": 1,
        "model_tokens_total input": usage["input_tokens"],
        "model_tokens_total output": usage["output_tokens"],
    }
    assert {name: after[name] - before[name] for name in expected} == expected
    assert after.keys() == before.keys()
    assert admin.tenant_id not in ask(worker_of(own)).text


def test_without_the_database_the_queue_is_unknown_rather_than_empty(tmp_path, redis):
    with (
        Postgres() as postgres,
        Service(tmp_path, METRICS_KEY=METRICS_KEY, **scaled(postgres, redis)) as service,
    ):
        postgres.stop()
        figures = scrape(service.apis[0])

    assert figures["database_up"] == figures["runs_ended_total succeeded"] == 0
    assert "runs_queued" not in figures
