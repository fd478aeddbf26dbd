import json
import subprocess
import textwrap

import pytest

from tests.support import oracle, ragflow
from tests.support.flows import flow_file
from tests.support.model_server import Gate, Reply
from tests.support.package_index import wheel
from tests.support.service import EXAMPLES, FLOWPEN, HELLO, environment, users_flow


def keys_of(model):
    return {"OPENAI_BASE_URL": model.base_url, "OPENAI_API_KEY": model.api_key}


@pytest.mark.parametrize(
    ("example", "arguments", "reply"),
    [
        ("01-hello.yaml", ["héllo"], "You said: héllo"),
        ("02-triage.yaml", ["A REFUND please"], "Passing this to accounts: A REFUND please"),
        ("02-triage.yaml", ["Nice site"], "Thank you. We answer within a day."),
        ("03-word-counts.yaml", [], "4 words: The tide came in\n4 words: and went out again"),
        ("04-savings.yaml", ["-i", "percent=50"], "After 2 years you have 2250.0."),
        ("06-initials.py", ["as soon as possible"], "That is A.S.A.P"),
    ],
)
def test_the_examples_run(flowpen, example, arguments, reply):
    assert flowpen("run", EXAMPLES / example, *arguments).stdout == f"{reply}\n"


def test_each_format_and_each_way_to_give_a_flow(flowpen):
    source = flow_file(HELLO).decode()

    run = json.loads(flowpen("run", "--stdin", "--format", "json", "hi", stdin=source).stdout)
    message = json.loads(flowpen("run", "--flow-json", source, "hi", "--format=message").stdout)
    result = flowpen("run", "hi", "--format", "result", "--stdin", stdin=source).stdout

    assert run["status"] == "succeeded"
    assert run["text"] == message["text"] == result.strip() == "You said: hi"


def test_a_flow_with_no_reply_prints_its_outputs(flowpen):
    source = flow_file("nodes: {}\noutputs: {town: '{{ vars.TOWN }}'}").decode()

    done = flowpen("run", "--stdin", "--var", "TOWN=a=b", stdin=source)

    assert json.loads(done.stdout) == {"town": "a=b"}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["absent.json"], "unreadable_file"),
        (["--flow-json", "{"], "invalid_syntax"),
        ([EXAMPLES / "05-assistant.yaml", "hi"], "missing_model"),
        ([EXAMPLES / "04-savings.yaml", "-i", "percent=0"], "loop_limit"),
        ([EXAMPLES / "01-hello.yaml", "--var", "NAME"], "invalid_usage"),
        (["--colour"], "invalid_usage"),
    ],
)
def test_errors_exit_1_as_json_or_as_text(flowpen, arguments, code):
    error = json.loads(flowpen("run", *arguments, "--format", "json", expect=1).stdout)["error"]
    plain = flowpen("run", *arguments, expect=1)

    assert error["code"] == code
    assert (plain.stdout, error["message"] in plain.stderr) == ("", True)


def test_tokens_are_printed_while_the_model_writes(flowpen, model, tmp_path):
    (tmp_path / "starter.json").write_bytes(oracle.starter("Basic Prompting"))
    model.script(Reply("Calm seas", gate=(gate := Gate())))
    command = [*FLOWPEN, "run", tmp_path / "starter.json", "hi"]
    settings = environment(tmp_path, **keys_of(model))

    with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE) as process:
        first = process.stdout.read(5)
        gate.release()

        assert (first, process.stdout.read(), process.wait()) == (b"Calm ", b"seas\n", 0)


def test_a_users_chain_of_prompts_runs(flowpen, model):
    done = flowpen("run", users_flow("langflow/basic_prompting.json"), "hi", **keys_of(model))

    assert done.stdout.startswith("You said: ")


@pytest.mark.parametrize(
    "path",
    [lambda: EXAMPLES / "05-assistant.yaml", lambda: users_flow("langflow/memory_chatbot.json")],
    ids=["ours", "langflow"],
)
def test_the_second_turn_remembers_the_first(flowpen, model, path):
    first = flowpen("run", path(), "I sail a ketch", "--format", "json", **keys_of(model))
    session = json.loads(first.stdout)["session_id"]

    flowpen("run", path(), "What do I sail?", "--session", session, **keys_of(model))
    flowpen("run", path(), "What do I sail?", **keys_of(model))

    assert ["ketch" in str(request.body) for request in model.requests] == [True, True, False]


def test_a_script_runs_in_the_sandbox_without_the_users_environment(flowpen, tmp_path):
    (tmp_path / "canary").touch()
    (tmp_path / "script.py").write_text(
        "import os\n"
        "from flowpen import FlowBuilder\n"
        "async def get_graph():\n"
        "    graph = FlowBuilder()\n"
        f"    seen = os.path.exists({str(tmp_path / 'canary')!r}), os.getenv('OPENAI_API_KEY')\n"
        "    graph.add('reply', text=str(seen))\n"
        "    return graph\n",
        encoding="utf-8-sig",
        newline="\r\n",
    )

    assert flowpen("run", "script.py", OPENAI_API_KEY="key").stdout == "(False, None)\n"


@pytest.mark.parametrize(
    ("script", "cause"),
    [("x = 1\n1 / 0", "by zero (line 2: 1 / 0)"), ("x = 1", "`graph` or from `get_graph()`")],
)
def test_a_scripts_mistake_is_named(flowpen, tmp_path, script, cause):
    (tmp_path / "script.py").write_text(script)

    assert cause in flowpen("run", "script.py", expect=1).stderr


def test_code_reaches_only_the_hosts_that_are_allowed(flowpen, model):
    code = f"import requests\ndef main(): return requests.post('{model.base_url}', json={{}}).ok"
    nodes = {"call": {"use": "python", "code": code}}
    flow = json.dumps({"flowpen": 1, "nodes": nodes})

    refused = flowpen("run", "--flow-json", flow, expect=1, **keys_of(model))
    assert ("--allow-host" in refused.stderr, model.requests) == (True, [])

    flowpen("run", "--flow-json", flow, "--allow-host", model.address)
    assert len(model.requests) == 1


def test_files_are_given_by_their_paths(flowpen, tmp_path):
    (tmp_path / "a.txt").write_text("hi")
    source = """
    inputs: {docs: {type: files}, handle: {type: text}}
    nodes:
      say:
        use: reply
        with: {text: "{{ inputs.docs.1.name }} {{ inputs.docs.0.size }} {{ inputs.handle }}"}
    """
    given = ["-i", "docs=@a.txt", "-i", "docs=@a.txt", "-i", "handle=@a.txt"]

    done = flowpen("run", "--stdin", *given, stdin=flow_file(source).decode())

    assert done.stdout == "a.txt 2 @a.txt\n"


def test_a_pause_is_answered_from_the_command_line(flowpen):
    nodes = {
        "check": {"use": "ask", "with": {"message": "Who?", "fields": [{"name": "name"}]}},
        "say": {"use": "reply", "with": {"text": "Hello {{ check.values.name }}"}},
    }
    flow = ("run", "--flow-json", json.dumps({"flowpen": 1, "nodes": nodes}))

    assert "--answer" in flowpen(*flow, expect=1).stderr
    assert flowpen(*flow, "--answer", '{"inputs": {"name": "you"}}').stdout == "Hello you\n"


def test_the_built_in_tools_need_no_server(flowpen):
    source = """
    nodes:
      it:
        use: call_tool
        with: {provider: builtin, tool: current_time, arguments: {time: "2030-01-01"}}
      say: {use: reply, with: {text: "{{ it.json.0.weekday }}"}}
    """

    assert flowpen("run", "--stdin", stdin=flow_file(source).decode()).stdout == "Tuesday\n"


def test_a_ragflow_canvas_runs_unless_a_retrieval_has_no_dataset(flowpen, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")  # As in a locale that lacks its characters.
    end, search = ragflow.says("潮汐:{sys.query}"), ragflow.part("Retrieval", "end")
    (tmp_path / "plain.json").write_text(json.dumps(ragflow.canvas(end=end)))
    (tmp_path / "search.json").write_text(json.dumps(ragflow.canvas(s=search, end=end)))

    refused = flowpen("run", "search.json", "tides", expect=1)

    assert flowpen("run", "plain.json", "tides").stdout.strip() == "潮汐:tides"
    assert (refused.stdout, "needs the knowledge base 's'" in refused.stderr) == ("", True)


def test_with_installs_what_a_langflow_component_imports(flowpen, package_index, tmp_path):
    package_index.add(wheel("motto", "1.0", {"motto.py": "TEXT = 'festina lente'"}))
    code = """
        import motto
        from lfx.custom import Component
        from lfx.io import Output

        class Motto(Component):
            outputs = [Output(name="text", method="say")]

            def say(self) -> str:
                return motto.TEXT
    """
    node = {"use": "langflow_component", "code": textwrap.dedent(code)}
    node["with"] = {"methods": {"text": "say"}}
    flow = {"flowpen": 1, "nodes": {"it": node}, "outputs": {"said": "{{ it.text }}"}}
    (tmp_path / "flow.json").write_text(json.dumps(flow))

    refused = flowpen("run", "flow.json", expect=1)
    done = flowpen("run", "flow.json", "--with", "motto", PACKAGE_INDEX=package_index.url)

    assert "--with motto" in refused.stderr
    assert json.loads(done.stdout) == {"said": "festina lente"}


def test_a_saved_file_goes_into_one_folder(flowpen, tmp_path):
    node = "{use: write_file, with: {value: Hi, name: ../a, format: txt, append: true}}"
    (path := tmp_path / "save.yaml").write_bytes(flow_file(f"nodes: {{save: {node}}}"))
    for _ in range(2):
        flowpen("run", path)
    assert (tmp_path / "flowpen-files/a.txt").read_text() == "Hi\nHi"
