"""An environment reaches a sandbox of any backend as bytes, and no run can change it."""

import hashlib
import io

import pytest

from flowpen.errors import RunError
from flowpen.packages import folder_of
from flowpen.packages.archive import pack
from flowpen_sandbox.environments import Archive
from flowpen_sandbox.limits import MB, Limits
from tests.sandbox.harness import open_tenants, until

LIMITS = Limits(packages_mb=3)

USES = """
import os, subprocess

def main(folder):
    refused = []
    for path in f"{folder}/say", f"{folder}/new":
        try:
            open(path, "a").close()
        except PermissionError:
            refused.append(os.path.basename(path))
    return [subprocess.run(f"{folder}/link", capture_output=True, text=True).stdout, refused]
"""


def archive_of(folder, word, *, filler=0, cut=0):
    (folder := folder / word).mkdir()
    (folder / "say").write_text(f"#!/bin/sh\nprintf {word}")
    (folder / "say").chmod(0o755)
    (folder / "link").symlink_to("say")
    (folder / "filler").write_bytes(bytes(filler))
    size = pack(folder, packed := io.BytesIO())
    content = packed.getvalue()[: -cut or None]

    async def read():
        yield content

    return Archive(hashlib.sha256(content).hexdigest(), size, read)


async def test_runs_use_an_environment_and_cannot_write_in_it(on_each_backend, tmp_path):
    tenants, archive = on_each_backend, archive_of(tmp_path, "hello")

    async with (
        tenants.pool.held("ann", Limits()) as sandbox,
        sandbox.environments.loaded([archive]),
    ):
        if sandbox.ready.result().landlock_abi < 2:
            pytest.skip("this kernel has no Landlock")
        said = await tenants.result(USES, folder=folder_of(archive.digest))

    assert said == ["hello", ["say", "new"]]


async def test_a_sandbox_whose_packages_were_changed_is_given_up(tenants, tmp_path):
    archive = archive_of(tmp_path, "hello")
    spoils = "import os\ndef main(folder): os.chmod(f'{folder}/say', 0)"

    async with (
        tenants.pool.held("ann", Limits()) as sandbox,
        sandbox.environments.loaded([archive]),
    ):
        await tenants.run(spoils, folder=folder_of(archive.digest))

        await until(lambda: not sandbox.alive)


async def test_an_unused_environment_makes_room_and_a_broken_one_is_refused(tmp_path):
    first, second = (archive_of(tmp_path, word, filler=2 * MB) for word in ("one", "two"))
    listing = "import os\ndef main(): return os.listdir('/packages')"

    async with open_tenants() as tenants, tenants.pool.held("ann", LIMITS) as sandbox:
        for archives, reason in (
            ([first, second], "packages_mb"),
            ([archive_of(tmp_path, "cut", cut=4)], "could not be unpacked"),
        ):
            with pytest.raises(RunError, match=reason):
                async with sandbox.environments.loaded(archives):
                    pass
        for archive in first, second:
            async with sandbox.environments.loaded([archive]):
                assert await tenants.result(listing, limits=LIMITS) == [archive.digest]
