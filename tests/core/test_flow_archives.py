import struct
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowpen.errors import BadFlow, Refusal, TooLarge
from flowpen.limits import MAX_FILE_BYTES
from flowpen_core.flow_archives import flow_files_in
from tests.support.langflow_flows import zipped

SMALL = zipped({"a.json": {"name": "a"}, "folder/B.YAML": b"name: b", ".git/c.json": b""})


def claiming(size, archive):
    """The archive with that size stated for each entry."""
    head, *entries = archive.split(b"PK\x01\x02")
    stated = (entry[:20] + struct.pack("<I", size) + entry[24:] for entry in entries)
    return b"PK\x01\x02".join([head, *stated])


def test_flow_files_are_found_at_any_depth_and_in_any_case():
    assert [file.stem for file in flow_files_in(SMALL, "")] == ["a", "B"]


@pytest.mark.parametrize(
    ("archive", "error", "cause"),
    [
        (claiming(MAX_FILE_BYTES + 1, SMALL), TooLarge, "'a.json' is larger than 20 MiB"),
        (claiming(60 * 2**20, SMALL), TooLarge, "at most 100 MiB"),
        (claiming(10, zipped({"a.json": b" " * 10**6})), BadFlow, "damaged"),
        (zipped({f"{n}.json": b"" for n in range(501)}), TooLarge, "at most 500 flows"),
        (zipped({f"{n}.txt": b"" for n in range(5_001)}, 0), TooLarge, "5,000 entries"),
        (zipped({"a.json": b"{}"}, zipfile.ZIP_BZIP2), BadFlow, "another method"),
        (zipped({"a.zip": SMALL}), BadFlow, "no JSON or YAML"),
        (SMALL[:-30], BadFlow, "damaged"),
    ],
    ids=range(8),
)
def test_an_archive_past_a_limit_is_refused_before_it_is_unpacked(archive, error, cause):
    with pytest.raises(error, match=cause):
        flow_files_in(archive, "")


@given(st.dictionaries(st.integers(4, len(SMALL) - 1), st.integers(0, 255), max_size=4))
def test_a_damaged_archive_is_refused_or_gives_only_what_was_packed(damage):
    archive = bytes(damage.get(place, byte) for place, byte in enumerate(SMALL))

    with suppress(Refusal):
        contents = {file.content for file in flow_files_in(archive, "")}
        assert contents <= {b'{"name": "a"}', b"name: b", b""}
