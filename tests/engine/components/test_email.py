import pytest

from flowpen.flow import Flow, Graph, Node, Ref
from tests.support.flows import run
from tests.support.mail import PASSWORD, SENDER, Mailbox


@pytest.fixture(scope="module")
def server():
    with Mailbox("starttls") as running:
        yield running


@pytest.fixture
def mailbox(server):
    server.letters.clear()
    return server


async def send(mailbox, **fields):
    login = {"host": "127.0.0.1", "port": mailbox.port, "sender": SENDER, "password": PASSWORD}
    params = {**login, "authority": mailbox.authority, "to": "ann@example.com", **fields}
    outputs = {"refused": Ref("mail", "refused")}
    return await run(Flow(Graph((Node("mail", "email", params),), outputs=outputs)))


async def test_a_letter_reaches_each_recipient_that_the_server_knows(mailbox):
    cc = '"Doe, Bo" <bo@example.com>; nobody@example.com'
    done = await send(
        mailbox, cc=cc, subject="你好", body="<p>é\n.\n</p>", html=True, sender_name="小明"
    )

    ((recipients, letter),) = mailbox.letters
    assert recipients == ["ann@example.com", "bo@example.com"]
    assert done.outputs == {"refused": ["nobody@example.com"]}
    assert (letter["Subject"], letter["From"]) == ("你好", f"小明 <{SENDER}>")
    assert (letter.get_content_type(), letter.get_content()) == ("text/html", "<p>é\n.\n</p>\n")


@pytest.mark.parametrize(
    "text",
    [
        "Hi\r\nBcc: eve@example.com\r\n\r\nbody",
        "Hi\u2028Bcc: eve@example.com",
        "=?utf-8?q?Hi=0D=0ABcc:_eve@example.com?=",
    ],
)
async def test_a_users_text_adds_no_header(mailbox, text):
    await send(mailbox, subject=text, sender_name=text, body="real")
    ((recipients, letter),) = mailbox.letters
    assert (recipients, letter["Bcc"], letter.get_content()) == (
        ["ann@example.com"],
        None,
        "real\n",
    )
    for field in "to", "cc", "sender":
        refused = await send(mailbox, **{field: f"ann@example.com {text}"})
        assert "is not an email address" in refused.error.message


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"password": "wrong"}, "535"),
        ({"authority": ""}, "CERTIFICATE_VERIFY_FAILED"),
        ({"to": "nobody@example.com"}, "No such user"),
        ({"to": " "}, "1 to 100 recipients"),
    ],
)
async def test_a_failure_names_its_cause(mailbox, fields, cause):
    assert cause in (await send(mailbox, **fields)).error.message
    assert mailbox.letters == []


async def test_tls_from_the_start_works_and_a_server_without_starttls_gets_no_password():
    with Mailbox("tls") as secure, Mailbox("none") as plain:
        assert (await send(secure, security="tls")).outputs == {"refused": []}
        assert "STARTTLS" in (await send(plain, security="starttls")).error.message
