import json

from tests.support.flows import flow_file
from tests.support.service import EXAMPLES

NEEDY = """
nodes:
  answer: {use: model, with: {prompt: hi, model: m1}}
  post: {use: python, with: {token: "{{ vars.TOKEN }}"}, code: import boto3}
"""


def test_check_lists_needs_and_fails_if_one_flow_cannot_run(flowpen, tmp_path):
    (tmp_path / "needy.yaml").write_bytes(flow_file(NEEDY))
    (tmp_path / "broken.yaml").write_bytes(flow_file("nodes: {a: {use: teleport}}"))

    done = flowpen("check", "needy.yaml", "broken.yaml", "absent", "--format", "json", expect=1)

    needy, broken, absent = json.loads(done.stdout)
    assert (needy["file"], needy["format"], needy["runnable"]) == ("needy.yaml", "flowpen", True)
    assert [(need["kind"], need["name"], need["node"]) for need in needy["needs"]] == [
        ("model", "m1", "answer"),
        ("variable", "TOKEN", "post"),
        ("package", "boto3", "post"),
    ]
    assert [node["runs_as"] for node in needy["nodes"]] == ["native", "custom"]
    assert broken["nodes"] == [{"id": "a", "type": "teleport", "runs_as": "unsupported"}]
    assert [each["problems"][0]["code"] for each in (broken, absent)] == [
        "unknown_component",
        "unreadable_file",
    ]
    assert "'TOKEN', which the code of 'post' can read" in flowpen("check", "needy.yaml").stdout


def test_every_example_can_run(flowpen):
    examples = sorted(EXAMPLES.glob("[0-9]*"))

    assert flowpen("check", *examples).stdout.count(": runnable") == len(examples)


def test_doctor_reports_a_working_sandbox(flowpen):
    assert "sandbox works" in flowpen("doctor").stdout


def test_without_a_sandbox_nothing_runs_and_the_remedy_is_given(flowpen, tmp_path):
    remedy = flowpen("doctor", expect=1, SANDBOX="kubernetes").stdout.split("\n\n")[1].strip()

    for command in ["run", EXAMPLES / "01-hello.yaml"], ["serve", "--port", 0]:
        assert remedy in flowpen(*command, expect=1, SANDBOX="kubernetes").stderr
