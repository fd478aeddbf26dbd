"""Encrypts tenants' secrets for the database."""

import hmac
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from flowpen.errors import Unavailable
from flowpen_core.settings import Settings

KEY_FILE = "secret.key"
_NONCE_BYTES = 12


class Vault:
    """Seals with the first of its keys, and opens with any."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.has_old_keys = len(keys) > 1
        self._ciphers = [AESGCM(_derive(key, b"flowpen secrets")) for key in keys]
        self._fingerprint_key = _derive(keys[0], b"flowpen fingerprints")

    def seal(self, owner: str, text: str) -> bytes:
        """The owner is authenticated with it, so a row copied to another tenant does not open."""
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._ciphers[0].encrypt(nonce, text.encode(), owner.encode())

    def open(self, owner: str, sealed: bytes) -> str:
        nonce, body = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        for cipher in self._ciphers:
            with suppress(InvalidTag):
                return cipher.decrypt(nonce, body, owner.encode()).decode()
        raise Unavailable(
            "the stored secrets were encrypted with another key; give it as FLOWPEN_SECRET_KEY or "
            f"FLOWPEN_OLD_SECRET_KEYS, or restore {KEY_FILE} in the data folder",
            code="wrong_secret_key",
        )

    def fingerprint(self, owner: str, text: str) -> str:
        """Equal for equal texts, and useless for guessing them without the key."""
        message = f"{owner}\0{text}".encode(errors="replace")
        return hmac.new(self._fingerprint_key, message, "sha256").hexdigest()[:12].upper()


def _derive(key: str, purpose: bytes) -> bytes:
    return HKDF(SHA256(), length=32, salt=None, info=purpose).derive(key.encode())


def secret_keys(settings: Settings) -> list[str]:
    """The key in force, and then the earlier ones. The key file is made if nothing gives a key."""
    path = settings.folder / KEY_FILE
    if not settings.secret_key and not path.exists():
        write_keys(path, [new_key()])
    keys = [settings.secret_key] if settings.secret_key else path.read_text().split()
    if not keys:
        raise Unavailable(f"{path} is empty; restore it from a backup", code="wrong_secret_key")
    return keys + settings.old_secret_keys.split()


def new_key() -> str:
    return secrets.token_urlsafe(32)


def write_keys(path: Path, keys: Sequence[str]) -> None:
    """Replace the file whole and durably: a lost key loses every secret."""
    draft = path.with_suffix(".new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write("".join(f"{key}\n" for key in keys))
        file.flush()
        os.fsync(file.fileno())
    draft.rename(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
