"""What a tenant's people do with flows, in a real browser against a real server."""

import json
import random
import re

import pytest
from playwright.sync_api import expect

from tests.support.deployments import on_one_machine
from tests.support.mcp_server import OLD_FEATURES, McpServer
from tests.support.model_server import Gate, Reply
from tests.support.servers import until
from tests.support.service import ENDLESS, EXAMPLES, HELLO, users_flow

pytestmark = on_one_machine

READER = """
inputs: {doc: {type: file}}
nodes:
  read: {use: extract_text, with: {source: "{{ inputs.doc }}"}}
  say: {use: reply, with: {text: "{{ read.text }}"}}
"""

WAITER = """
nodes:
  ask: {use: chat_input}
  wait: {use: call_tool, with: {provider: slow, tool: wait}}
"""

GREETER = {
    "kind": "app",
    "version": "0.3.1",
    "app": {"name": "Greeter", "mode": "advanced-chat"},
    "workflow": {
        "features": {
            "opening_statement": "Welcome **in**",
            "suggested_questions": ["What is new?"],
            "file_upload": {"enabled": True, "allowed_file_types": ["document"]},
        },
        "graph": {
            "nodes": [
                {"id": "start", "data": {"type": "start", "variables": []}},
                {
                    "id": "read",
                    "data": {"type": "document-extractor", "variable_selector": ["sys", "files"]},
                },
                {
                    "id": "say",
                    "data": {"type": "answer", "answer": "{{#sys.query#}} {{#read.text#}}"},
                },
            ],
            "edges": [{"source": "start", "target": "read"}, {"source": "read", "target": "say"}],
        },
    },
}

MARKS = [
    *(
        "*",
        "**",
        "_",
        "`",
        "```",
        "~~",
        "[",
        "](",
        ")",
        "![",
        "|",
        "|-|",
        "#",
        ">",
        "-",
        "1.",
        "\\",
    ),
    *(" ", "  ", "\n", "\n\n", "<img src=x>", "javascript:x", "https://a.example", "//a.example"),
]
# The tags that these texts become, and the schemes of their links.
RENDER = """async (texts) => {
  const { markdown } = await import("/console/playground/markdown.js");
  const all = texts.flatMap((text) => [...markdown(text).querySelectorAll(":not(svg, svg *)")]);
  const schemes = all.filter((each) => each.href).map((link) => link.href.split(":")[0]);
  return [[...new Set(all.map((each) => each.localName))], [...new Set(schemes)]];
}"""


def node(page, node_id):
    return page.locator(f'.node[data-node="{node_id}"]')


def choose_file(console, path):
    with console.page.expect_file_chooser() as chooser:
        console.press("Import")
    chooser.value.set_files(path)


def say(console, text):
    console.fill("Message", text)
    console.page.keyboard.press("Enter")


def add(console, words, node_id):
    console.press("Add node")
    console.page.get_by_label("Search components").fill(words)
    console.page.keyboard.press("Enter")
    expect(node(console.page, node_id)).to_have_attribute("aria-pressed", "true")


def test_a_newcomer_imports_a_flow_binds_a_model_and_sees_it_stream(console, admin, model):
    admin.limit(egress_allow=[model.address])
    model.script(Reply("First **and** last", gate=(gate := Gate())))
    page = console.open("/")
    console.press("API key", role="tab")
    console.fill("Key", admin.key)
    console.press("Sign in")
    console.sees("Bring your first flow")

    console.drop(page.locator(".drop-zone"), EXAMPLES / "05-assistant.yaml")
    console.press("Bind")
    for label, text in {
        "Name": "ours",
        "Base URL": model.base_url,
        "API key": model.api_key,
        "Model": "small",
    }.items():
        console.fill(label, text)
    console.press("Bind")
    console.sees("This flow is ready to run.")
    console.press("Playground", role="tab")
    say(console, "Hello")

    expect(page.locator(".reply")).to_have_text("First")
    expect(node(page, "answer")).to_have_attribute("data-state", "running")
    gate.release()
    expect(page.locator(".reply strong")).to_have_text("and")
    expect(node(page, "say")).to_have_attribute("data-state", "succeeded")
    assert model.requests[0].body["model"] == "small"

    console.press("Timeline", role="link")
    step = page.locator(".step", has_text="answer")
    step.locator("summary").click()
    expect(step).to_contain_text(re.compile("Inputs.*promptHello.*Outputs.*First"))
    page.locator("a.back").click()
    expect(page.get_by_role("row", name="Assistant")).to_contain_text("Succeeded")


def test_a_flow_is_built_from_nothing_debugged_changed_and_restored(console, admin):
    page = console.sign_in(admin)
    console.press("New flow")
    console.fill("Name", "Shouter")
    console.press("Create")
    add(console, "chat input", "chat_input")
    add(console, "python", "python")
    console.fill("Code", "def main(chat_input):\n    return {'loud': chat_input.upper()}")
    add(console, "reply", "reply")
    console.fill("Text", "{{ python.loud }}! {{ nowhere.text }}")
    expect(page.locator("[data-field=text] .field-error")).to_contain_text("nowhere")
    console.fill("Text", "{{ python.loud }}! You said: ")
    page.locator("[data-field=text]").get_by_label("Insert a reference").click()
    console.press("chat_input.message", role="menuitem")
    expect(page.locator(".wire:not(.loose)")).to_have_count(2)
    node(page, "chat_input").locator(".port").drag_to(node(page, "python"))
    console.press("Connect")
    expect(page.locator(".wire:not(.loose)")).to_have_count(3)

    console.press("Playground", role="tab")
    console.press("Save")
    console.sees("Saved as version 2.")
    say(console, "hi")
    expect(page.locator(".reply")).to_have_text("HI! You said: hi")

    node(page, "python").press("Enter")
    console.press("Run this node")
    expect(page.get_by_label("chat_input.message")).to_have_value("hi")
    console.fill("chat_input.message", "alone")
    console.press("Run")
    expect(page.locator(".drawer")).to_contain_text("ALONE")
    expect(node(page, "python")).to_be_in_viewport(ratio=1)

    node(page, "reply").press("Delete")
    expect(node(page, "reply")).to_have_count(0)
    console.press("Undo")
    expect(node(page, "reply")).to_be_visible()
    console.press("Redo")
    expect(node(page, "reply")).to_have_count(0)
    node(page, "python").press("Control+s")
    console.sees("Saved as version 3.")
    console.press("Versions", role="tab")
    page.locator(".item", has_text="Version 2").get_by_role("button", name="Restore").click()
    page.get_by_role("dialog").get_by_role("button", name="Restore").click()
    console.sees("Version 2 is restored.")
    (flow,) = admin.get("/flows/")
    assert admin.run(flow["id"], "yes")["text"] == "YES! You said: yes"


def test_editing_an_imported_flow_changes_only_what_was_touched(console, admin):
    flow_id = admin.add(users_flow("langflow/memory_chatbot.json"))
    before = admin.get(f"/flows/{flow_id}/export")["data"]
    prompt = next(each for each in before["nodes"] if each["id"].startswith("Prompt"))
    template = prompt["data"]["node"]["template"]["template"]
    page = console.sign_in(admin, f"/flows/{flow_id}")

    expect(node(page, prompt["id"])).to_be_visible()
    for each in page.locator(".node").all():
        each.click()
    node(page, prompt["id"]).click()
    template["value"] += " Be brief."
    page.locator("[data-field=template] textarea").fill(template["value"])
    console.press("Save")
    console.sees("Saved as version 2.")

    assert admin.get(f"/flows/{flow_id}/export")["data"] == before


def test_saving_loses_neither_a_colleagues_change_nor_a_refused_one(console, admin):
    flow_id = admin.add(HELLO)
    page = console.sign_in(admin, f"/flows/{flow_id}")
    node(page, "say").click()
    console.fill("Text", "Mine: {{ ask.message }}")
    console.sees("Unsaved changes")
    theirs = {"op": "configure", "node": "ask", "fields": {"text": "theirs"}}
    admin.post(f"/flows/{flow_id}/edit", {"base_version": 1, "operations": [theirs]})
    console.allow_refusals(409)

    console.press("Save")
    with page.expect_response(lambda answer: answer.url.endswith("/edit") and answer.ok):
        console.press("Combine the changes")
    console.press("Save")

    console.sees("Saved as version 3.")
    assert admin.run(flow_id)["text"] == "Mine: theirs"

    console.allow_refusals(422)
    page.get_by_text("Settings", exact=True).click()
    console.fill("Time limit in seconds", "0")
    console.press("Save")
    console.sees("Nothing was saved.")


def test_unsaved_changes_outlive_a_reload_or_are_handed_back(console, admin):
    flow_id = admin.add(HELLO)
    page = console.sign_in(admin, f"/flows/{flow_id}")
    page.on("dialog", lambda warning: warning.accept())

    def change(text):
        node(page, "say").click()
        console.fill("Text", text)
        console.sees("Unsaved changes")

    def reload_after(version, operation):
        admin.post(f"/flows/{flow_id}/edit", {"base_version": version, "operations": [operation]})
        page.reload()

    change("Mine: {{ ask.message }}")
    console.open("/flows")
    page.reload()
    page.get_by_role("row", name="Unsaved changes").get_by_role("link").click()
    console.sees("Playground")
    reload_after(1, {"op": "configure", "node": "ask", "fields": {"text": "theirs"}})
    console.sees("Your unsaved changes are now on top of theirs.")
    console.press("Close")
    console.press("Save")
    console.sees("Saved as version 3.")
    assert admin.run(flow_id)["text"] == "Mine: theirs"

    change("Worth keeping")
    console.allow_refusals(422)
    reload_after(3, {"op": "remove", "node": "say"})
    expect(page.locator("dialog pre")).to_contain_text("Worth keeping")
    console.press("Close")
    page.wait_for_function("() => !sessionStorage.unsaved.includes('Worth')")


def test_a_chat_greets_suggests_and_takes_a_dropped_attachment(console, admin, tmp_path):
    (note := tmp_path / "note.txt").write_text("The lift is mended.")
    page = console.sign_in(admin, f"/flows/{admin.add(json.dumps(GREETER).encode())}")

    expect(page.locator(".playground strong", has_text="in")).to_be_visible()
    console.press("What is new?")
    expect(page.locator(".reply")).to_contain_text("What is new?")
    console.sees("Timeline")
    console.drop(page.locator(".composer"), note)
    console.sees("note.txt")
    say(console, "And this?")

    expect(page.locator(".reply").last).to_contain_text("The lift is mended.")


@pytest.mark.filterwarnings(OLD_FEATURES)
def test_a_tool_shows_its_progress_until_the_run_is_stopped(console, admin):
    with McpServer() as server:
        admin.limit(egress_allow=[server.address])
        provider = {"name": "slow", "kind": "mcp", "settings": {"url": server.url}}
        admin.post("/tools/providers", provider)
        page = console.sign_in(admin, f"/flows/{admin.add(WAITER)}")
        say(console, "Go")

        expect(page.locator(".tool-call summary")).to_contain_text("halfway")
        expect(page.locator(".tool-call progress")).to_have_js_property("position", 0.5)
        console.press("Stop")
        console.sees("The run was cancelled.")
        expect(page.locator(".tool-call")).not_to_have_attribute("data-status", "running")


def test_what_a_flow_or_a_model_writes_stays_text_and_loads_nothing(console, admin, model):
    admin.use_model(model)
    name = "<img src=x onerror=alert(1)>"
    flow_id = admin.add(EXAMPLES / "07-agent.yaml")
    admin.patch(f"/flows/{flow_id}", {"name": name})
    reply = (
        f"{name} ![a picture]({model.base_url}/canary.png) [run](javascript:alert(1))\n\n"
        "1. one\n   - `inner`\n2. two\n\n| a | b |\n|---|---|\n| 1 | *2* |\n\n```\n<b>\n```"
    )
    model.script(Reply("", calls=[("stock", {"article": "mug"})]), Reply(reply))
    page = console.sign_in(admin, f"/flows/{flow_id}")

    say(console, name)

    expect(page.locator(".reply pre")).to_have_text("<b>")
    expect(page.locator(".reply ol > li > ul code")).to_have_text("inner")
    expect(page.locator(".reply td em")).to_have_text("2")
    expect(page.locator(".reply a")).to_have_text(["a picture"])
    expect(page.locator(".tool-call")).to_have_attribute("data-status", "succeeded")
    expect(page.locator("h1")).to_have_text(name)
    assert page.locator("main img").count() == 0
    assert [each.path for each in model.requests] == ["/v1/chat/completions"] * 2

    chance = random.Random(1)
    texts = ["".join(chance.choices(MARKS, k=30)) for _ in range(500)]
    tags, schemes = page.evaluate(RENDER, texts)
    harmless = "a blockquote button code div em h3 h4 hr li ol p pre s strong ul"
    harmless += " table tbody td th thead tr"
    assert {"a", "li", "pre"} <= set(tags) <= set(harmless.split())
    assert schemes == ["https"]


def test_a_template_is_bound_to_a_knowledge_base_and_cites_it(console, admin, model):
    admin.use_model(model)
    base = admin.post("/knowledge", {"name": "rules", "embedding": {"kind": "none"}})["id"]
    file = {"file": ("leave.txt", b"Everyone has thirty days of leave.")}
    admin.post(f"/knowledge/{base}/documents", files=file)
    page = console.sign_in(admin, "/templates")

    page.get_by_role("button", name="Handbook").click()
    console.press("Bind")
    console.sees("Use in its place")
    console.press("Bind")
    console.sees("This flow is ready to run.")
    until(lambda: "ready" in admin.get(f"/knowledge/{base}")["documents"])
    console.press("Playground", role="tab")
    say(console, "thirty days of leave")

    page.locator(".source", has_text="leave.txt").click()
    console.sees("Everyone has thirty days of leave.")


def test_a_runner_answers_a_pause_and_stops_a_run(console, admin):
    refund, endless = admin.add(EXAMPLES / "10-refund.yaml"), admin.add(ENDLESS)
    page = console.sign_in(admin.colleague("runner"), f"/flows/{refund}")

    console.fill("Amount in euros", "25")
    console.press("Run")
    console.sees("Pay a refund of 25 euros?")
    console.press("Pay")
    expect(page.locator(".reply")).to_have_text("Paid 25 euros.")
    expect(page.locator(".node")).to_have_count(0)

    console.open(f"/flows/{endless}")
    console.sees("This flow takes no inputs.")
    console.press("Run")
    console.press("Stop")
    console.sees("The run was cancelled.")


def test_a_file_reaches_a_flow_from_a_member_and_from_a_runner(console, admin):
    flow_id = admin.add(READER)

    for person, name in (admin, "stored"), (admin.colleague("runner"), "inline"):
        page = console.sign_in(person, f"/flows/{flow_id}")
        file = {"name": f"{name}.txt", "mimeType": "text/plain", "buffer": name.encode()}
        page.get_by_label("doc", exact=True).set_input_files(file)
        console.press("Run")
        expect(page.locator(".reply")).to_contain_text(name)

    assert [file["name"] for file in admin.get(admin.files)] == ["stored"]


def test_a_large_flow_with_faults_opens_with_no_card_on_another(console, admin):
    path = users_flow("langflow/chat_7.json")
    drawn = [
        each for each in json.loads(path.read_text())["data"]["nodes"] if each["type"] != "noteNode"
    ]
    page = console.sign_in(admin)

    choose_file(console, path)
    expect(page.locator(".node")).to_have_count(len(drawn))
    console.sees("These nodes carry their own code.")

    boxes = page.locator(".node").evaluate_all("all => all.map((n) => n.getBoundingClientRect())")
    assert not [
        (a, b)
        for index, a in enumerate(boxes)
        for b in boxes[:index]
        if a["left"] < b["right"] and b["left"] < a["right"]
        if a["top"] < b["bottom"] and b["top"] < a["bottom"]
    ]
    console.fill("Find a node", drawn[-1]["id"])
    page.keyboard.press("Enter")
    expect(node(page, drawn[-1]["id"])).to_be_in_viewport()
    assert node(page, drawn[-1]["id"]).bounding_box()["width"] > 120
