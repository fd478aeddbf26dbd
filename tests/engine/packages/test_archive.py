import io
import os
import tarfile

import pytest

from flowpen.packages.archive import pack, unpack


def test_the_same_files_give_the_same_bytes(tmp_path):
    (file := tmp_path / "a.py").write_text("a")
    pack(tmp_path, first := io.BytesIO())
    os.utime(file, (1, 1))
    pack(tmp_path, second := io.BytesIO())

    assert first.getvalue() == second.getvalue()


@pytest.mark.parametrize("path", ["../beside/canary", "{beside}/canary", "link/canary"])
def test_nothing_is_written_outside_the_folder(tmp_path, path):
    (beside := tmp_path / "beside").mkdir()
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(beside)
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo(path.format(beside=beside)))

    with pytest.raises((ValueError, FileExistsError)):
        unpack(io.BytesIO(content.getvalue()), str(tmp_path / "environment"))

    assert not list(beside.iterdir())
