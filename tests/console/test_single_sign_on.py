import base64
import re

import httpx2
from playwright.sync_api import expect
from starlette.requests import Request
from starlette.responses import Response

from tests.support.browser import Console
from tests.support.issuer import Issuer
from tests.support.service import PATIENCE_S, Service, require_sandbox
from tests.support.web import Site


class Proxy(Site):
    """The public address, which a server must know before it has a port of its own."""

    def __init__(self):
        super().__init__(self._forward)
        self.behind = ""

    async def _forward(self, scope, receive, send):
        request = Request(scope, receive)
        url = f"{self.behind}{request.url.path}?{request.url.query}"
        options = {"timeout": dict.fromkeys(("connect", "read"), PATIENCE_S)}
        passed = httpx2.Request(
            request.method, url, headers=request.headers.raw, extensions=options
        )
        async with httpx2.AsyncHTTPTransport(verify=False) as http:
            answer = await http.handle_async_request(passed)
            response = Response(await answer.aread(), answer.status_code)
        response.raw_headers = answer.headers.raw
        await response(scope, receive, send)


def test_a_person_signs_in_at_the_issuer_and_lands_where_they_were_going(browser, tmp_path):
    require_sandbox()
    with Issuer() as issuer, Proxy() as proxy:
        settings = {"OIDC_CLIENT_ID": "console", "OIDC_CLIENT_SECRET": "a:secret"}
        settings |= {"PUBLIC_URL": proxy.url, "OIDC_ISSUER": issuer.url, "OIDC_TENANT": "default"}
        with Service(tmp_path, DRAIN_S=0, **settings) as service:
            proxy.behind = service.address
            console = Console(browser, proxy.url)
            page = console.open("/variables")
            issuer.person = {"email": "someone@example.com"}
            console.press("Continue with single sign-on", role="link")
            console.sees("Your account has no role here")

            issuer.person["flowpen_role"] = "admin"
            console.press("Continue with single sign-on", role="link")
            console.sees("No variables yet")
            expect(page).to_have_url(re.compile("#/variables$"))
            expect(page.get_by_role("button", name="Account")).to_contain_text(
                "someone@example.com"
            )
            console.open("/people")
            expect(page.get_by_role("row", name="someone@")).to_contain_text("Single sign-on")
            console.close()

    exchange = next(each for each in issuer.seen if each.path == "/token")
    assert base64.b64decode(exchange.headers["authorization"].split()[1]) == b"console:a%3Asecret"
