"""An issuer's token is enough, and the stock MCP client finds the issuer by itself."""

import time
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import httpx2
import jwt
import pytest
from mcp import Client as McpClient
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

from flowpen.errors import BadInput, Unavailable
from flowpen_api.oidc.issuer import Issuer
from flowpen_core.settings import Settings
from tests.support.mcp_client import InTurn
from tests.support.servers import until
from tests.support.service import HELLO, Client

SERVER = "https://flows.example/api/v1/mcp/streamable"


def claims_of(admin, *groups, **others):
    return {"flowpen_tenant": admin.tenant_id, "realm": {"groups": list(groups)}, **others}


class Storage(SimpleNamespace):
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


async def test_a_client_that_knows_only_the_address_signs_in_and_calls_a_flow(
    service, admin, issuer
):
    admin.add("name: Hello" + HELLO)
    issuer.person, returned, storage = claims_of(admin, "staff"), {}, Storage()

    async def visit(url):
        async with httpx2.AsyncClient(trust_env=False) as browser:
            returned.update(parse_qsl(urlsplit((await browser.get(url)).headers["location"]).query))

    async def come_back():
        return AuthorizationCodeResult(**returned)

    about = OAuthClientMetadata(redirect_uris=["http://127.0.0.1/callback"])
    auth = OAuthClientProvider(SERVER, about, storage, visit, come_back)
    async with (
        httpx2.AsyncClient(
            auth=auth, transport=InTurn(service), trust_env=False, timeout=120
        ) as http,
        McpClient(streamable_http_client(SERVER, http_client=http)) as client,
    ):
        result = await client.call_tool("hello", {"input_value": "hi"})

    assert result.content[0].text == "You said: hi"
    # The token was made for that one address.
    Client(service, storage.tokens.access_token).get("/runs", expect=401)


def test_claims_give_a_tenant_a_role_and_ones_own_runs(service, admin, issuer):
    def bearer(*groups, **others):
        return Client(
            service, issuer.token(**{"aud": "flowpen"} | claims_of(admin, *groups) | others)
        )

    flow_id, name = admin.add(HELLO), admin.get("/whoami")["tenant"]["name"]
    run = f"/runs/{bearer('staff', sub='ann').run(flow_id, 'hi')['id']}"

    author = bearer("staff", "authors", email="ann@example.com", flowpen_tenant=name).get("/whoami")
    assert (author["name"], author["role"]) == ("ann@example.com", "member")
    assert bearer("staff", sub="ann", aud=["x", "https://flows.example"]).get(run)["text"]
    bearer("staff", sub="bob").get(run, expect=404)
    bearer("staff").get(f"/flows/{flow_id}", expect=403)
    assert "realm.groups" in bearer("admin").get("/whoami", expect=403)["detail"]
    for tenant in None, "", "nobody", 7, [name, name + "2"]:
        bearer("staff", flowpen_tenant=tenant).get("/whoami", expect=403)
    service.operator.patch(f"/tenants/{admin.tenant_id}", {"suspended": True})
    bearer("staff").get("/whoami", expect=403)


def test_only_the_issuers_live_tokens_for_this_server_count(service, admin, issuer):
    good = claims_of(admin, "staff", aud="flowpen")
    whole = jwt.decode(token := issuer.token(**good), options={"verify_signature": False})
    wrong = (
        {"aud": "another-service"},
        {"aud": service.address},
        {"aud": ""},
        {"aud": None},
        {"iss": "https://elsewhere.example"},
        {"exp": int(time.time()) - 600},
        {"exp": None},
        {"nbf": int(time.time()) + 600},
        {"sub": None},
    )

    assert Client(service, token).get("/whoami")["role"] == "runner"
    for bad in (
        *(issuer.token(**good | change) for change in wrong),
        jwt.encode(whole, None, "none", {"kid": issuer.key_id}),
        jwt.encode(whole, "a shared secret" * 4, "HS256", {"kid": issuer.key_id}),
        token[:-8] + "A" * 8,
        "ey.not.json",
    ):
        refusal = Client(service, bad).request("GET", "/whoami", expect=401)
        assert "resource_metadata=" in refusal.headers["www-authenticate"]

    issuer.rotate()
    renewed = {"x-api-key": issuer.token(**good)}
    for api in service.apis:
        url = f"{api.address}/api/v1/whoami"
        until(lambda url=url: service.http.get(url, headers=renewed).is_success)
    Client(service, token).get("/whoami", expect=401)


async def test_an_issuer_that_calls_itself_otherwise_is_not_trusted(issuer, caplog):
    with pytest.raises(Unavailable):
        await Issuer(f"{issuer.url}/").claims(issuer.token(aud="a"), ["a"])

    assert f"it calls itself {issuer.url}" in caplog.text


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"oidc_issuer": "https://id.example"}, "PUBLIC_URL"),
        ({"oidc_issuer": "http://localhost.example", "public_url": "https://a.example"}, "https"),
        ({"public_url": "flows.example"}, "PUBLIC_URL"),
        ({"oidc_roles": "ops=operator"}, "OIDC_ROLES"),
        ({"oidc_roles": "admin"}, "OIDC_ROLES"),
    ],
)
def test_settings_that_cannot_work_stop_the_start(settings, named):
    with pytest.raises(BadInput, match=named):
        Settings(**settings).check_for_serving()
