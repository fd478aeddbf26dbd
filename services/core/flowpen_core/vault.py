"""Encrypts tenants' secrets for the database."""

import os
import secrets
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from flowpen.errors import Unavailable

_NONCE_BYTES = 12


class Vault:
    def __init__(self, secret_key: str) -> None:
        derivation = HKDF(SHA256(), length=32, salt=None, info=b"flowpen secrets")
        self._cipher = AESGCM(derivation.derive(secret_key.encode()))

    def seal(self, owner: str, text: str) -> bytes:
        """The owner is authenticated with it, so a row copied to another tenant does not open."""
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, text.encode(), owner.encode())

    def open(self, owner: str, sealed: bytes) -> str:
        nonce, body = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        try:
            return self._cipher.decrypt(nonce, body, owner.encode()).decode()
        except InvalidTag:
            raise Unavailable(
                "the stored secrets were encrypted with another key; set FLOWPEN_SECRET_KEY to "
                "that key, or restore secret.key in the data folder",
                code="wrong_secret_key",
            ) from None


def key_in(path: Path) -> str:
    """The key in this file, which is made if there is none."""
    if not path.exists():
        draft = path.with_suffix(".new")
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(secrets.token_urlsafe(32) + "\n")
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)
    return path.read_text().strip()
