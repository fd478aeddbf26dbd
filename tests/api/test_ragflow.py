"""RAGFlow's canvases from upload to export, through the service and the sandbox."""

import base64
import json
from urllib.parse import urlsplit

from fastapi import FastAPI

from tests.support import mail
from tests.support.model_server import Reply
from tests.support.ragflow import asks, canvas, part, says
from tests.support.web import Site


def test_a_canvas_queries_a_database_and_mails_the_result_with_its_secrets_stored(
    service, admin, model, postgres
):
    url = urlsplit(postgres.url())
    login = {"host": url.hostname, "port": url.port, "database": "postgres", "db_type": "postgres"}
    login |= {"username": url.username, "password": url.password}
    admin.use_model(model)
    with mail.Mailbox() as mailbox:
        smtp = {"smtp_server": "127.0.0.1", "smtp_port": mailbox.port, "email": mail.SENDER}
        letter = {"to_email": "ann@example.com", "content": "<p>{sys.query}</p>{db@json}"}
        document = canvas(
            write=asks("{sys.query}", "db"),
            db=part("ExeSQL", "mail", sql="{write@content}", **login),
            mail=part("Email", "end", password=mail.PASSWORD, **smtp, **letter),
            end=says("Sent:{mail@success}"),
        )
        flow_id = admin.add(json.dumps(document).encode())
        model.otherwise = Reply("```sql\nSELECT 6 * 7 AS n\n```")

        closed = admin.run(flow_id, "Count")
        admin.limit(egress_allow=[model.address, mailbox.address, f"{url.hostname}:{url.port}"])
        run = admin.run(flow_id, "<b>Count</b>")

    assert (closed["error"]["node"], closed["error"]["code"]) == ("db", "database_error")
    assert "egress_allow" in closed["error"]["message"]
    assert run["text"] == "Sent:true", run["error"]
    ((_, sent),) = mailbox.letters
    assert sent.get_content() == "<p>&lt;b&gt;Count&lt;/b&gt;</p>[[{'n': 42}]]\n"
    exported = admin.request("GET", f"/flows/{flow_id}/export").content
    assert mail.PASSWORD.encode() not in exported + service.stored_bytes()
    assert json.loads(exported)["components"]["end"] == document["components"]["end"]
    assert admin.add(exported) != flow_id


def test_the_old_dsl_goes_on_from_turn_to_turn_and_names_what_is_deprecated(admin):
    greet = part(
        "Template",
        "second",
        content="Hi {who}.",
        parameters=[{"key": "who", "component_id": "first"}],
    )
    document = canvas(
        begin=part("Begin", "first", prologue="Who is there?"),
        first=part("Answer", "greet"),
        greet=greet,
        second=part("Answer", "bye"),
        bye=part("Message", "first", messages=["Bye."]),
    )
    (flow,) = admin.upload(json.dumps(document).encode())

    said = [admin.run(flow["id"], text, session_id="s")["text"] for text in (None, "Ann", "Bo")]

    assert said == ["Who is there?", "Hi Ann.", "Bye."]
    assert admin.run(flow["id"], "Bo")["text"] == "Hi Bo."
    assert "'parameters' is deprecated" in flow["warnings"][0]["message"]


def test_a_message_gives_its_reply_as_a_file_too(admin):
    document = canvas(first=says("# Re:{sys.query}", "last", output_format="html"), last=says("."))

    run = admin.run(admin.add(json.dumps(document).encode()), "<b>café</b>")

    page = base64.b64decode(run["outputs"]["attachment"]["data"]).decode()
    assert page.endswith("<h1>Re:&lt;b&gt;café&lt;/b&gt;</h1>\n")
    assert run["text"] == "# Re:<b>café</b>\n."


def test_an_outside_service_gets_the_settings_that_its_tool_declares(admin):
    deepl = FastAPI()
    deepl.get("/", operation_id="deepl_translate")(lambda query, target_lang: [query, target_lang])
    translate = part("DeepL", "end", source_lang="EN", target_lang="DE")
    flow_id = admin.add(json.dumps(canvas(t=translate, end=says("{t@json}"))).encode())
    with Site(deepl) as site:
        admin.limit(egress_allow=[site.address])
        settings = {"url": f"{site.url}/openapi.json"}
        admin.post("/tools/providers", {"name": "DeepL", "kind": "openapi", "settings": settings})

        run = admin.run(flow_id, "tides")

    assert json.loads(run["text"]) == [["tides", "DE"]]
