import subprocess
import sys

import pytest

from tests.support.collector import Collector
from tests.support.model_server import Failure, Reply
from tests.support.servers import until
from tests.support.service import EXAMPLES, FLOWPEN, PATIENCE_S, Service, environment


def test_a_request_its_run_and_the_model_call_are_one_trace(deployment, tmp_path, model):
    model.script(Reply(), Failure(401))
    traces = "1" * 32, "2" * 32
    with Collector(tmp_path) as collector:
        with Service(tmp_path, OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **deployment()) as own:
            admin = own.tenant()
            admin.use_model(model)
            body = {"flow_id": admin.add(EXAMPLES / "05-assistant.yaml"), "input_value": "private"}
            runs = []
            for trace in traces:
                headers = {"traceparent": f"00-{trace}-{'a' * 16}-01"}
                run_id = admin.post("/runs", body, headers=headers)["id"]
                runs.append(admin.events(run_id)[-1].data)
            admin.get("/runs", params={"session_id": "private"})
        until(lambda: sum(span["Trace ID"] in traces for span in collector.spans()) == 6)

    for trace, run, error in zip(traces, runs, [None, "model_auth"], strict=True):
        spans = {span["Name"]: span for span in collector.spans() if span["Trace ID"] == trace}
        request, work, chat = spans["POST /api/v1/runs"], spans["run"], spans["chat"]
        assert (work["Parent ID"], chat["Parent ID"]) == (request["ID"], work["ID"])
        assert (work["flowpen.run.id"], work["flowpen.tenant.id"]) == (run["id"], admin.tenant_id)
        assert work["service.name"] == ("flowpen-worker" if own.workers else "flowpen-api")
        assert work.get("error.type") == chat.get("error.type") == error
        assert int(chat.get("gen_ai.usage.output_tokens", 0)) == run["usage"]["output_tokens"]
    assert "private" not in collector.output.read_text()
    assert model.api_key not in collector.output.read_text()


@pytest.mark.parametrize(
    ("name", "value"), [("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"), ("OTEL_TRACES_EXPORTER", "zipkin")]
)
def test_an_exporter_that_we_lack_is_refused_by_name(tmp_path, name, value):
    variables = environment(tmp_path, **{"OTEL_TRACES_EXPORTER": "otlp", name: value})

    done = subprocess.run(
        [*FLOWPEN, "serve"], env=variables, capture_output=True, text=True, timeout=PATIENCE_S
    )

    assert (done.returncode, f"not {value}" in done.stderr) == (1, True)


def test_a_server_imports_no_library_that_it_may_not_need():
    code = "import sys, flowpen_cli.serve; print(*sys.modules)"

    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"opentelemetry.sdk", "prometheus_client", "obstore"}.intersection(imported)
