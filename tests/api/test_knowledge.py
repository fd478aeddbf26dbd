"""Knowledge bases from upload to answer, through the service and the sandbox."""

import io
import json
from importlib.util import find_spec
from zipfile import ZipFile

import pytest

from tests.support.deployments import in_containers
from tests.support.documents import docx, paragraph, pdf, xlsx
from tests.support.model_server import Failure
from tests.support.servers import until
from tests.support.service import Service, missing, require_sandbox

pytestmark = in_containers

KEYWORDS = {"kind": "none"}
EMBEDDED = {"provider": "local", "model": "small"}
DOCUMENTS = "/knowledge/handbook/documents"

ASK = """
nodes:
  ask: {use: chat_input}
  find:
    use: retrieve
    with: {bases: %s, query: "{{ ask.message }}", top_n: 1, empty_response: Nothing.}
  say: {use: reply, with: {text: "{{ find.text }}"}}
"""


def make_base(admin, embedding, name="handbook", **fields):
    return admin.post("/knowledge", {"name": name, "embedding": embedding, **fields})


def upload(admin, name, content, replacing=None, **options):
    method, path = ("PUT", f"{DOCUMENTS}/{replacing}") if replacing else ("POST", DOCUMENTS)
    return admin.request(method, path, files={"file": (name, content)}, **options).json()


def settled(admin):
    until(lambda: admin.get("/knowledge/handbook")["documents"].keys() <= {"ready", "failed"})
    return {document["name"]: document for document in admin.get(DOCUMENTS)}


def search(admin, query, **options):
    return admin.post("/knowledge/handbook/search", {"query": query, **options})["chunks"]


def test_each_format_is_found_and_cited_and_a_bad_file_fails_alone(service, admin, model):
    admin.use_model(model)
    make_base(admin, EMBEDDED)
    files = {
        "scan.pdf": pdf(""),
        "leave.pdf": pdf("Welcome aboard.", "Parental leave lasts sixteen weeks."),
        "travel.docx": docx(paragraph("Trains are preferred to flights.")),
        "prices.XLSX": xlsx({"A1": "Item", "B1": "Price", "A2": "Lanyard", "B2": 3}),
        "rooms.csv": "Room;Seats\r\nAurora;12\r\n".encode("utf-16"),
        "wifi.html": b"<script>secret()</script><p>The wireless password changes monthly.",
        "退款.md": "# 退款\n\n退款申请须在收货后七天内提交。".encode(),
        "blank.txt": b" \n",
    }
    for name, content in files.items():
        upload(admin, name, content)
    refused = upload(admin, "slides.pptx", b"PK", expect=422)

    documents = settled(admin)
    errors = {name: each["error"]["message"] for name, each in documents.items() if each["error"]}
    assert errors == {
        "scan.pdf": "the PDF has no text, so it is probably scanned; run OCR on it first",
        "blank.txt": "it holds no text",
    }
    assert ".pptx cannot be read" in refused["detail"]
    flow_id = admin.add(ASK % "[handbook]")
    for question, answer in {
        "How long is parental leave?": "leave.pdf, page 2\nParental leave lasts sixteen weeks.",
        "train or flight": "travel.docx\nTrains are preferred to flights.",
        "lanyard price": "prices.XLSX, Prices\nItem: Lanyard; Price: 3",
        "Aurora seats": "rooms.csv\nRoom: Aurora; Seats: 12",
        "wireless password": "wifi.html\nThe wireless password changes monthly.",
        "请问如何申请退款": "退款.md\n# 退款\n\n退款申请须在收货后七天内提交。",
    }.items():
        assert admin.run(flow_id, question)["text"] == f"[1] {answer}"
    assert admin.run(flow_id, "otter")["text"] == "Nothing."
    (reranked,) = search(admin, "wireless password", rerank_model="judge", keyword_weight=0)
    assert (reranked["document"], reranked["score"]) == ("wifi.html", 1)
    assert model.requests[-1].body["model"] == "judge"

    export = service.operator.request("GET", f"/tenants/{admin.tenant_id}/export")
    with ZipFile(io.BytesIO(export.content)) as archive:
        assert archive.read(f"documents/{documents['leave.pdf']['id']}") == files["leave.pdf"]
        assert b"sixteen weeks" in archive.read("chunks.jsonl")
        assert json.loads(archive.read("tenant.json"))["knowledge_bases"][0]["name"] == "handbook"
    service.operator.request("DELETE", f"/tenants/{admin.tenant_id}")
    assert not service.sql("SELECT id FROM chunks WHERE text LIKE '%sixteen weeks%'")


def test_a_document_stays_searchable_until_its_successor_is_ready(admin, model):
    admin.use_model(model)
    make_base(admin, EMBEDDED)
    document_id = upload(admin, "hours.txt", b"The office opens at nine.")["id"]
    settled(admin)

    model.script(Failure(401))
    upload(admin, "hours.txt", b"The office opens at eight.", replacing=document_id)
    failed = settled(admin)["hours.txt"]
    assert (failed["error"]["code"], failed["searchable"]) == ("model_auth", True)
    assert [chunk["text"] for chunk in search(admin, "office")] == ["The office opens at nine."]

    admin.post(f"{DOCUMENTS}/{document_id}/retry")
    assert settled(admin)["hours.txt"]["id"] == document_id
    assert [chunk["text"] for chunk in search(admin, "office")] == ["The office opens at eight."]
    assert admin.request("GET", f"{DOCUMENTS}/{document_id}/content").content.endswith(b"eight.")
    assert admin.get(f"{DOCUMENTS}/{document_id}/chunks")[0]["text"].endswith("eight.")
    admin.patch("/knowledge/handbook", {"embedding": KEYWORDS}, expect=409)

    admin.request("DELETE", f"{DOCUMENTS}/{document_id}")
    assert (search(admin, "office"), admin.get(DOCUMENTS)) == ([], [])


def test_a_run_is_refused_until_its_bases_exist_and_share_a_model(admin, model):
    admin.use_model(model)
    make_base(admin, EMBEDDED)
    make_base(admin, EMBEDDED | {"model": "large"}, "other")
    flow_id = admin.add(ASK % "[handbook, 8c4620fa]")

    unbound = admin.start(flow_id, "hello", expect=422)
    admin.request("PUT", "/bindings", {"kind": "knowledge", "name": "8c4620fa", "to": "other"})
    mixed = admin.start(flow_id, "hello", expect=422)

    assert "needs the knowledge base '8c4620fa'" in unbound["detail"]
    assert "one uses 'small' of 'local', and the other 'large' of 'local'" in mixed["detail"]
    admin.patch("/knowledge/other", {"embedding": EMBEDDED})
    admin.request("DELETE", f"/providers/{admin.get('/providers')[0]['id']}")
    assert "there is no provider 'local'" in admin.start(flow_id, "hello", expect=422)["detail"]


def test_code_cannot_search_a_base_that_its_flow_does_not_name(admin):
    make_base(admin, KEYWORDS)
    flow_id = admin.add("""
        nodes:
          code:
            use: python
            code: |
              from flowpen import Component
              from flowpen.knowledge.requests import Search

              class Peek(Component):
                  async def run(self, context):
                      await context.host.call(Search(["handbook"], "a", 0, 1, 1, 1), print)
    """)

    assert admin.run(flow_id)["error"]["code"] == "missing_knowledge"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "embedding"),
        ({"embedding": {"model": "small"}}, "give `provider` and `model`"),
        ({"embedding": EMBEDDED}, "there is no provider 'local'"),
        ({"embedding": {"kind": "local", "model": "/etc"}}, "there is no local model '/etc'"),
        ({"embedding": KEYWORDS, "chunk_overlap": 501}, "more than half of chunk_size"),
    ],
)
def test_a_base_that_cannot_work_is_refused(admin, fields, cause):
    assert cause in admin.post("/knowledge", {"name": "a", **fields}, expect=422)["detail"]
    assert admin.get("/knowledge") == []


def test_a_real_local_model_finds_by_meaning_what_it_embedded_across_a_crash(tmp_path):
    require_sandbox()
    if not find_spec("onnxruntime"):
        missing("the extra `embeddings` is not installed")
    facts = [
        "Dogs may come to the office on Fridays.",
        "Salaries are paid on the 25th of each month.",
        *(f"Locker {number} is on floor {number % 7}." for number in range(100)),
    ]
    with Service(tmp_path) as service:
        admin = service.tenant()
        make_base(admin, {"kind": "local"}, chunk_size=100)
        upload(admin, "facts.md", "\n\n".join(f"# Note\n{fact:-<60}" for fact in facts).encode())
        until(lambda: admin.get(DOCUMENTS)[0]["chunks"] or admin.get(DOCUMENTS)[0]["error"])
        service.restart(kill=True)

        document = settled(admin)["facts.md"]
        assert (document["error"], document["chunks"], document["embedded"]) == (None, 102, 102)
        for question, fact in ("Can I bring my puppy?", facts[0]), ("When is payday?", facts[1]):
            best = search(admin, question, threshold=0)[0]
            assert (fact in best["text"], best["keyword_score"]) == (True, 0)
