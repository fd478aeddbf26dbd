"""A real SMTP server on a loopback port, which wants a password."""

import email
import email.policy
import ssl

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.servers import free_port
from tests.support.service import PATIENCE_S

SENDER, PASSWORD = "flows@example.com", "the-password-of-this-mailbox"


class Mailbox:
    """`security` is `tls`, `starttls` or `none`. It has no user called `nobody`."""

    def __init__(self, security="none"):
        self.port, self.letters = free_port(), []
        self.address = f"127.0.0.1:{self.port}"
        authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        self.authority = authority.cert_pem.bytes().decode()
        secured = {"tls": {"ssl_context": context}, "starttls": {"tls_context": context}}
        self._server = Controller(
            self,
            "127.0.0.1",
            self.port,
            server_hostname="mail.test",
            ready_timeout=PATIENCE_S,
            authenticator=self._sign_in,
            auth_require_tls=security == "starttls",
            **secured.get(security, {}),
        )

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    def _sign_in(self, server, session, envelope, mechanism, given):
        is_right = (given.login, given.password) == (SENDER.encode(), PASSWORD.encode())
        return AuthResult(success=is_right, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not session.authenticated or address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        letter = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.letters.append((envelope.rcpt_tos, letter))
        return "250 OK"
