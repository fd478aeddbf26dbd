"""The console's cookie, as a browser would send it."""

import re

import httpx2
import pytest

from tests.support.deployments import on_one_machine
from tests.support.service import PATIENCE_S, Service

PASSWORD = "correct horse battery"


def window_on(service):
    options = {"timeout": PATIENCE_S, "trust_env": False, "headers": {"origin": service.address}}
    return httpx2.Client(base_url=f"{service.address}/api/v1", **options)


@pytest.fixture
def window(service):
    with window_on(service) as client:
        yield client


def test_a_key_becomes_a_cookie_that_any_replica_takes_and_that_is_no_key(service, window):
    assert window.get("/session").json() is None

    answer = window.post("/session", json={"key": service.operator.key})

    cookie, ticket = answer.headers["set-cookie"], window.cookies["flowpen_session"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and "Secure" not in cookie
    assert service.operator.key not in cookie
    assert window.get("/session").json()["role"] == "operator"
    assert window.get("/tenants").status_code == 200
    assert window.get("/tenants", headers={"x-api-key": ticket}).status_code == 401
    for spoilt in ticket[:-4], "a", "%%%":
        headers = {"cookie": f"flowpen_session={spoilt}"}
        assert service.http.get("/tenants", headers=headers).status_code == 401


def test_signing_out_ends_a_keys_cookie_and_not_the_key(admin, window):
    for _ in range(2):
        window.post("/session", json={"key": admin.key})
        copied = {"cookie": f"flowpen_session={window.cookies['flowpen_session']}"}
        assert window.get("/flows/", headers=copied).status_code == 200

        window.delete("/session")

        assert window.get("/flows/", headers=copied).status_code == 401
    assert admin.get("/flows/") == []


@on_one_machine
def test_only_the_consoles_own_pages_can_use_the_cookie(admin, window):
    window.post("/session", json={"key": admin.key})
    variable = {"name": "A", "value": "a"}

    for headers in (
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
    ):
        assert window.post("/variables/", json=variable, headers=headers).status_code == 403
        assert window.get("/flows/", headers=headers).status_code == 403
        assert window.delete("/session", headers=headers).status_code == 403
        assert window.post("/session", json={"key": admin.key}, headers=headers).status_code == 403
    del window.headers["origin"]
    assert window.post("/variables/", json=variable).status_code == 403

    assert admin.get("/variables/") == []
    behind_proxy = {"origin": "https://flowpen.example", "sec-fetch-site": "same-origin"}
    assert window.post("/variables/", json=variable, headers=behind_proxy).status_code == 201
    answer = window.post("/session", json={"key": admin.key}, headers=behind_proxy)
    assert "Secure" in answer.headers["set-cookie"]


@on_one_machine
def test_a_new_password_keeps_the_browser_in_and_signing_out_ends_the_session(admin, window):
    person = {"email": "a@example.com", "role": "member"}
    invitation = admin.post(f"/tenants/{admin.tenant_id}/users", person)["invitation"]
    window.post("/session", json={"invitation": invitation, "password": PASSWORD})

    changed = window.post(
        "/password", json={"old_password": PASSWORD, "new_password": PASSWORD * 2}
    )

    assert "access_token" not in changed.json()
    assert window.get("/session").json()["is_person"]
    copied = {"cookie": f"flowpen_session={window.cookies['flowpen_session']}"}
    window.delete("/session")
    assert (dict(window.cookies), window.get("/flows/", headers=copied).status_code) == ({}, 401)


@on_one_machine
def test_the_printed_link_signs_in_once_and_a_service_prints_none(service, tmp_path):
    assert "#/link/" not in service.welcome
    with Service(tmp_path, ADMIN_KEY="") as own, window_on(own) as window:
        link = {"link": re.search(r"/#/link/(\S+)", own.welcome)[1]}

        assert window.post("/session", json={"link": "guessed"}).status_code == 401
        assert window.get("/flows/", headers={"x-api-key": link["link"]}).status_code == 401
        assert window.post("/session", json=link).json()["tenant"]["name"] == "default"
        assert window.get("/whoami").json()["role"] == "admin"
        assert window.post("/session", json=link).status_code == 401


@on_one_machine
def test_the_consoles_files_are_open_under_a_strict_policy_and_no_others_are(service):
    for path in "/", "/console/main.js":
        answer = service.http.get(service.address + path)
        policy = answer.headers["content-security-policy"]
        assert answer.status_code == 200
        assert "default-src 'none'" in policy and "unsafe" not in policy

    for path in "/console/%2e%2e/access.py", "/console/%2e%2e/api/v1/flows/", "/console/%00":
        assert service.http.get(service.address + path).status_code == 404
