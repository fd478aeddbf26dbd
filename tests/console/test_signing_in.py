import re

from playwright.sync_api import expect

from tests.support.browser import Console
from tests.support.deployments import on_one_machine

pytestmark = on_one_machine

PASSWORD = "correct horse battery"


def test_an_invited_person_joins_signs_out_and_signs_in_again(console, admin):
    email = f"{admin.tenant_id}@example.com"
    invited = admin.post(f"/tenants/{admin.tenant_id}/users", {"email": email, "role": "member"})
    page = console.open(f"/invitation/{invited['invitation']}")
    console.fill("New password", PASSWORD)
    console.press("Join")
    expect(page).to_have_url(re.compile("#/flows$"))
    assert page.evaluate("document.cookie") == ""

    console.press("Account")
    console.press("Sign out", role="menuitem")
    console.allow_refusals(401)
    console.fill("Email", email)
    console.fill("Password", "not the password")
    console.press("Sign in")
    console.sees("The email or password is wrong")
    console.fill("Password", PASSWORD)
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", name="Flows", exact=True)).to_be_visible()


def test_a_chinese_browser_gets_chinese_and_a_revoked_key_leads_back_to_the_door(browser, admin):
    console, member = (
        Console(browser, admin.service.address, locale="zh-CN"),
        admin.colleague("member"),
    )
    page = console.open("/flows")
    console.press("API 密钥", role="tab")
    console.fill("密钥", member.key)
    console.press("登录")
    expect(page.get_by_role("heading", name="流程", exact=True)).to_be_visible()

    admin.request("DELETE", f"/tenants/{admin.tenant_id}/keys/{member.key_id}")
    console.allow_refusals(401)
    page.get_by_role("link", name="Flowpen").click()

    console.sees("登录 Flowpen")
    console.close()
