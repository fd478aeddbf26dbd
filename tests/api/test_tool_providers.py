import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from flowpen.masking import MASK
from tests.support import outside, shop
from tests.support.model_server import Reply
from tests.support.web import Site

PROVIDERS = "/tools/providers"
CODE = """
nodes:
  code: {use: run_code, with: {code: "import os, msgspec\\nos.getppid(), 6 * 7"}}
outputs: {text: "{{ code.text }}"}
"""


@pytest.fixture(scope="module")
def store():
    with Site(shop.app) as running:
        yield running


@pytest.fixture(scope="module")
def site():
    with Site(outside.app) as running:
        yield running


@pytest.fixture
def admin(admin, store, site):
    admin.limit(egress_allow=[store.address, site.address])
    return admin


def bearer(token, **fields):
    return {"secret": {"type": "bearer", "token": token}, **fields}


def add_shop(admin, store, *, expect=201, settings=(), **fields):
    given = {"url": f"{store.url}/openapi.json", **dict(settings)}
    body = {"name": "shop", "kind": "openapi", "settings": given, **fields}
    return admin.post(PROVIDERS, body, expect=expect)


def add_service(admin, name, service, url, *, expect=201, **fields):
    body = {"name": name, "kind": "builtin", "settings": {"service": service, "url": url}}
    return admin.post(PROVIDERS, body | fields, expect=expect)


def call(client, provider, tool, arguments=(), *, credential="", expect=200):
    body = {"tool": tool, "arguments": dict(arguments), "credential": credential}
    return client.post(f"{PROVIDERS}/{provider}/call", body, expect=expect)


def who(client, credential=""):
    return call(client, "shop", "me", credential=credential)["parts"][0]["value"]["user"]


def names_of(client, provider):
    return [tool["name"] for tool in client.get(f"{PROVIDERS}/{provider}/tools")]


def test_a_fastapi_app_becomes_tools_and_its_credentials_stay_secret(service, admin, store):
    credentials = f"{PROVIDERS}/shop/credentials"
    refused = add_shop(admin, store, credential=bearer("a-mistyped-token"), expect=422)
    assert "answered 401" in refused["detail"]
    assert "mistyped" not in refused["detail"]
    assert [each["name"] for each in admin.get(PROVIDERS)] == ["builtin"]

    saved = add_shop(admin, store, credential=bearer(shop.FIRST))
    basic = {"type": "basic", "username": "me", "password": shop.SECOND}
    admin.post(credentials, {"name": "basic", "secret": basic})
    key = {"type": "key", "in": "query", "name": "key", "value": shop.SECOND}
    admin.post(credentials, {"name": "key", "secret": key})
    admin.post(credentials, bearer("a-mistyped-token", name="key"), expect=422)

    member = admin.colleague("member")
    assert names_of(member, "shop") == ["me", "put_shelf", "add_note", "add_photo", "logo", "away"]
    assert (saved["address"], who(member), who(member, "key")) == (store.url, "first", "second")
    echoed = call(member, "shop", "me", credential="basic")["text"]
    assert json.loads(echoed) == {"user": "second", "token": MASK}
    assert "must be of type" in call(member, "shop", "logo", {"size": "x"}, expect=422)["detail"]
    call(member, "shop", "gone", expect=404)

    admin.request("DELETE", f"{credentials}/default", expect=409)
    admin.request("PUT", f"{credentials}/basic/default")
    admin.request("DELETE", f"{credentials}/default")
    assert who(member) == "second"

    tenant = f"/tenants/{admin.tenant_id}"
    with zipfile.ZipFile(
        io.BytesIO(service.operator.request("GET", f"{tenant}/export").content)
    ) as zip:
        exported = {name: zip.read(name) for name in zip.namelist()}
    assert b"put_shelf" in exported[f"tool_providers/{saved['id']}"]
    shown = repr([exported, admin.get(PROVIDERS), service.log.read_text()]).encode()
    for token in shop.TOKENS:
        assert token.encode() not in shown + service.stored_bytes()

    service.operator.request("DELETE", tenant)
    for table, column in ("tool_providers", "id"), ("tool_credentials", "tool_provider_id"):
        assert service.sql(f"SELECT 1 FROM {table} WHERE {column} = '{saved['id']}'") == []


def test_a_credential_goes_only_beneath_its_address(admin, store, site):
    add_service(admin, "api", "http", f"{site.url}/echo/in", credential=bearer(shop.FIRST))

    def gets_it(url):
        call(admin, "api", "http_request", {"url": url, "headers": {"Host": "b.example"}})
        assert site.seen[-1].headers["host"] == site.address
        return shop.FIRST in site.seen[-1].headers.get("authorization", "")

    inside = f"{site.url}/echo/in/a"
    assert (gets_it("a"), gets_it(inside)) == (True, True)
    for url in "/echo/inner", "/echo/in/../out", "/echo/in/%2e%2e/out", "/echo/in/..%2Fout":
        assert not gets_it(site.url + url), url
    assert not gets_it(f"{store.url}/away?to={inside}")
    assert "authorization" not in store.seen[-1].headers

    add_shop(admin, store, credential=bearer(shop.FIRST))
    call(admin, "shop", "away", {"to": inside})
    assert "authorization" in store.seen[-1].headers
    assert "authorization" not in site.seen[-1].headers


def test_a_provider_is_replaced_limited_and_bound(admin, store, site):
    usage = f"/tenants/{admin.tenant_id}"
    add_shop(admin, store, credential=bearer(shop.FIRST))
    add_shop(admin, store, expect=409)
    moved = add_shop(admin, store, replace=True, settings={"base_url": site.url}, expect=409)
    add_shop(admin, store, replace=True, settings={"only": ["me"]})
    assert "give it again" in moved["detail"]
    assert (names_of(admin, "shop"), who(admin)) == (["me"], "first")

    admin.patch(f"{PROVIDERS}/shop", {"rate_limits": {"*": {"calls": 2, "per_s": 3600}}})
    flow_id = admin.add("nodes: {it: {use: call_tool, with: {provider: theirs, tool: me}}}")
    assert admin.start(flow_id, expect=422)["problems"][0]["code"] == "missing_tool"
    admin.request("PUT", "/bindings", {"kind": "tool", "name": "theirs", "to": "shop"})
    with ThreadPoolExecutor() as threads:
        runs = list(threads.map(admin.run, [flow_id] * 4))
    limited = admin.request("POST", f"{PROVIDERS}/shop/call", {"tool": "me"}, expect=429)
    codes = sorted(run["error"]["code"] if run["error"] else "" for run in runs)
    assert codes == ["", "", "rate_limited", "rate_limited"]
    assert int(limited.headers["retry-after"]) > 60

    admin.request("DELETE", "/bindings?kind=tool&name=theirs")
    admin.start(flow_id, expect=422)
    admin.request("DELETE", f"{PROVIDERS}/shop")
    call(admin, "shop", "me", expect=404)
    assert "tool_provider.deleted" in [entry["action"] for entry in admin.get(f"{usage}/audit")]


def test_an_agent_sees_only_its_own_parameters_and_a_key_is_a_need(admin, store, site, model):
    admin.use_model(model)
    admin.limit(egress_allow=[store.address, site.address, model.address])
    add_shop(admin, store)
    flow_id = admin.add("""
    nodes:
      notes:
        use: toolset
        with: {provider: shop, only: [add_note], fixed: {add_note: {urgent: false}}}
      search: {use: web_search, tool_mode: true, with: {engine: tavily}}
      agent: {use: agent, with: {prompt: Go, tools: ["{{ notes.tools }}", "{{ search.tools }}"]}}
    """)
    assert "the service 'tavily'" in admin.start(flow_id, expect=422)["detail"]
    add_service(admin, "tavily", "tavily", site.url)
    assert "needs a credential" in admin.start(flow_id, expect=422)["detail"]
    admin.post(f"{PROVIDERS}/tavily/credentials", bearer("a-mistyped-token"), expect=422)
    admin.post(f"{PROVIDERS}/tavily/credentials", bearer(outside.KEY))
    asked = [("add_note", {"text": "a"}), ("add_note", {"text": "a", "urgent": True})]
    model.script(Reply("", calls=[*asked, ("search", {"query": "tides"})]), Reply("Done."))

    assert admin.run(flow_id)["status"] == "succeeded"

    first, second = (request.body for request in model.requests)
    seen = [list(tool["function"]["parameters"]["properties"]) for tool in first["tools"]]
    note, refusal, found = (message["content"] for message in second["messages"][-3:])
    assert (seen, json.loads(note)) == ([["text"], ["query"]], {"text": "a", "urgent": False})
    assert "no parameter 'urgent'" in refusal
    assert found.startswith("tides\nhttps://a.example")
    (speech,) = call(admin, "builtin", "speak", {"text": "Tides"})["parts"]
    assert (speech["type"], speech["media_type"]) == ("file", "audio/mpeg")


def test_every_tenant_has_the_built_in_tools_within_its_policy(admin, site):
    member, policy = admin.colleague("member"), f"/tenants/{admin.tenant_id}/policy"
    add_service(
        admin, "arxiv", "arxiv", site.url, rate_limits={"arxiv": {"calls": 1, "per_s": 3600}}
    )

    assert member.post(f"{PROVIDERS}/builtin/test") == {"ok": True, "error": None}
    assert call(member, "builtin", "calculator", {"expression": "6 * 7"})["text"] == "42"
    assert "+09:00" in call(member, "builtin", "current_time", {"timezone": "Asia/Tokyo"})["text"]
    page = call(member, "builtin", "read_page", {"urls": [f"{site.url}/page/home"]})
    assert page["text"].startswith("# Tides")
    assert call(member, "builtin", "arxiv", {"query": "tides"})["text"].startswith("On tides")
    call(member, "arxiv", "arxiv", {"query": "tides"}, expect=429)
    assert call(member, "builtin", "run_code", {"code": "6 * 7"})["text"] == "42"
    flow_id = admin.add(CODE)
    first, second = (member.run(flow_id)["outputs"]["text"] for _ in range(2))
    assert first.endswith(", 42)")
    assert first != second, "the run's process was used again"

    admin.patch(policy, {"custom_component_admin_only": True})
    assert member.run(flow_id)["status"] == "succeeded"
    assert "run_code" not in names_of(member, "builtin")
    member.upload(CODE.replace("6 * 7", "7 * 6"), expect=403)
    member.start(flow_id, tweaks={"code": {"code": "1"}}, expect=403)
    admin.post(PROVIDERS, {"name": "plain", "kind": "builtin"}, expect=201)
    assert "run_code" not in names_of(member, "plain")

    admin.patch(policy, {"allow_custom_components": False})
    coding = {"name": "coding", "kind": "builtin", "settings": {"only": ["run_code"]}}
    admin.start(flow_id, expect=403)
    admin.upload(CODE, expect=403)
    admin.post(PROVIDERS, coding, expect=403)
    call(admin, "builtin", "run_code", {"code": "1"}, expect=404)
