import uuid

import pytest

from tests.support.service import HELLO, Client

PASSWORD = "a long enough phrase"


@pytest.fixture
def email():
    return f"{uuid.uuid4()}@example.com"


def join(admin, email, role, password=PASSWORD):
    invited = admin.post(f"/tenants/{admin.tenant_id}/users", {"email": email, "role": role})
    body = {"invitation": invited["invitation"], "password": password}
    session = Client(admin.service, "").post("/invitations/accept", body)
    return Client(admin.service, session["access_token"], admin.tenant_id), invited


def sign_in(service, email, password=PASSWORD, expect=200, **more):
    form = {"username": email, "password": password, **more}
    return Client(service, "").request("POST", "/login", data=form, expect=expect)


def age(service, table, column, row_id):
    service.sql(f"UPDATE {table} SET {column} = '2020-01-01 12:00:00' WHERE id = '{row_id}'")


def test_a_person_is_invited_signs_in_and_signs_out(service, admin, email):
    _, invited = join(admin, email, "member")

    person = Client(service, sign_in(service, email.upper()).json()["access_token"])

    assert (person.get("/whoami")["name"], person.get("/whoami")["role"]) == (email, "member")
    assert PASSWORD.encode() not in service.stored_bytes()
    again = {"invitation": invited["invitation"], "password": "someone else's phrase"}
    person.post("/invitations/accept", again, expect=401)
    person.request("POST", "/logout")
    person.get("/whoami", expect=401)


def test_an_invitation_expires_and_needs_a_long_password(service, admin, email):
    invited = admin.post(f"/tenants/{admin.tenant_id}/users", {"email": email, "role": "member"})
    body = {"invitation": invited["invitation"], "password": PASSWORD}

    admin.post("/invitations/accept", body | {"password": "short"}, expect=422)
    age(service, "users", "invitation_expires_at", invited["id"])

    admin.post("/invitations/accept", body, expect=401)
    renewed = admin.post(f"/tenants/{admin.tenant_id}/users/{invited['id']}/invitation")
    admin.post("/invitations/accept", body | {"invitation": renewed["invitation"]})


def test_guessing_is_limited_and_tells_nothing(service, admin, email):
    join(admin, email, "member")

    answers = {sign_in(service, email, f"guess {n}", expect=401).text for n in range(10)}

    assert answers == {sign_in(service, "nobody@example.com", expect=401).text}
    assert int(sign_in(service, email, expect=429).headers["retry-after"]) > 60


def test_a_person_in_two_tenants_names_one(service, admin, email):
    join(admin, email, "member")
    join(service.tenant(), email, "admin")

    sign_in(service, email, expect=401)
    token = sign_in(service, email, tenant=admin.tenant_id).json()["access_token"]

    assert Client(service, token).get("/whoami")["tenant"]["id"] == admin.tenant_id


def test_another_tenant_cannot_spoil_a_persons_sign_in(service, admin, email):
    join(admin, email, "member")
    other = service.tenant()
    join(other, email, "member", password="a phrase that the other chose")

    for _ in range(10):
        sign_in(service, email, "a guess", tenant=other.tenant_id, expect=401)

    for named in {}, {"tenant": admin.tenant_id}:
        token = sign_in(service, email, **named).json()["access_token"]
        assert Client(service, token).get("/whoami")["tenant"]["id"] == admin.tenant_id


@pytest.mark.parametrize(("method", "body"), [("DELETE", None), ("PATCH", {"role": "member"})])
def test_removal_and_demotion_void_the_invitations_that_a_person_made(admin, email, method, body):
    person, account = join(admin, email, "admin")
    users = f"/tenants/{admin.tenant_id}/users"
    theirs = person.colleague("admin").post(users, {"email": f"a{email}", "role": "admin"})
    another = admin.post(users, {"email": f"b{email}", "role": "admin"})

    admin.request(method, f"{users}/{account['id']}", body)

    for invited, status in (theirs, 401), (another, 200):
        acceptance = {"invitation": invited["invitation"], "password": PASSWORD}
        admin.post("/invitations/accept", acceptance, expect=status)


def test_a_page_on_another_site_cannot_sign_in(service, admin, email):
    invited = admin.post(f"/tenants/{admin.tenant_id}/users", {"email": email, "role": "member"})
    acceptance = {"invitation": invited["invitation"], "password": PASSWORD}
    form = {"username": email, "password": PASSWORD}

    for origin, status in ("https://elsewhere.example", 403), (service.address, 200):
        page = {"headers": {"origin": origin}, "expect": status}
        Client(service, "").post("/invitations/accept", acceptance, **page)
        Client(service, "").post("/login", data=form, **page)


def test_a_new_password_ends_the_other_sessions(service, admin, email):
    person, _ = join(admin, email, "runner")
    run = person.run(admin.add(HELLO), "hi")

    change = {"old_password": PASSWORD, "new_password": "another long phrase"}
    renewed = Client(service, person.post("/password", change)["access_token"])

    person.get("/whoami", expect=401)
    sign_in(service, email, expect=401)
    assert renewed.get("/runs") == [run]


def test_demotion_and_removal_reach_the_keys_that_a_person_made(admin, email):
    person, invited = join(admin, email, "admin")
    their_key = person.colleague("admin").colleague("admin")
    path = f"/tenants/{admin.tenant_id}/users/{invited['id']}"

    admin.patch(path, {"role": "runner"})
    assert [each.get("/whoami")["role"] for each in (person, their_key)] == ["runner"] * 2

    admin.request("DELETE", path)
    for each in person, their_key:
        each.get("/whoami", expect=401)


def test_a_key_expires_is_replaced_and_is_revoked(service, admin):
    runner = admin.colleague("runner")
    run, path = (
        runner.run(admin.add(HELLO), "hi"),
        f"/tenants/{admin.tenant_id}/keys/{runner.key_id}",
    )
    age(service, "keys", "expires_at", runner.key_id)
    assert runner.get("/runs", expect=401)["detail"] == "the key expired on 2020-01-01"

    replaced = Client(service, admin.post(f"{path}/replace")["api_key"])

    assert runner.get("/runs", expect=401)["detail"] == "the key is not valid"
    assert replaced.get("/runs") == [run]
    admin.post(f"{path}/replace", {"expires_at": "2020-01-01T00:00:00Z"}, expect=422)
    admin.request("DELETE", path)
    replaced.get("/runs", expect=401)


def test_a_key_for_one_flow_reaches_no_other(admin):
    allowed, other = admin.add(HELLO), admin.add(HELLO)
    runner = admin.colleague("runner", flow_id=allowed)

    assert [flow["id"] for flow in runner.get("/flows/")] == [allowed]
    runner.start(other, expect=404)
    assert runner.run(allowed, "hi")["status"] == "succeeded"
