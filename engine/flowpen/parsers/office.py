"""What is checked before an Office file, which is a zip archive, is unpacked."""

import io
from zipfile import ZipFile

from flowpen.parsers.sections import Unreadable

# The XML of a sheet with 500,000 rows of ten columns.
MAX_UNPACKED_BYTES = 256 * 2**20
_MAX_ENTRIES = 20_000
_PIECE_BYTES = 2**20

_OLD_FORMAT = bytes.fromhex("d0cf11e0a1b11ae1")
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


def is_old_format(data: bytes) -> bool:
    """An encrypted file of the new formats is wrapped in the old one."""
    if data.startswith(_OLD_FORMAT) and _ENCRYPTED in data:
        raise Unreadable("it is encrypted; save a copy without the password")
    return data.startswith(_OLD_FORMAT)


def check_archive(data: bytes) -> None:
    with ZipFile(io.BytesIO(data)) as archive:
        entries = archive.infolist()
        if len(entries) > _MAX_ENTRIES:
            raise Unreadable(f"it holds more than {_MAX_ENTRIES:,} files")
        if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
            raise Unreadable(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB")
        for entry in entries:
            # Python stops at the stated size, so an entry that understates it fails its checksum.
            with archive.open(entry) as content:
                while content.read(_PIECE_BYTES):
                    pass
