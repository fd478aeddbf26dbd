import random
from contextlib import suppress

import pytest

from flowpen.errors import RunError
from flowpen.tools.plugins.installing import examine
from flowpen.tools.plugins.package import Package
from flowpen.tools.provider import Declared
from tests.support.plugins import FOLDER, difypkg

MANIFEST = (FOLDER / "manifest.yaml").read_text()


def test_files_as_windows_saves_them_declare_the_same():
    saved = "\ufeff" + MANIFEST.replace("\n", "\r\n") + "type: plugin\r\n"

    assert examine(difypkg({"manifest.yaml": saved})) == Declared(
        "acme/desk/clerk", 1024, ("office",)
    )


def test_a_project_file_and_its_lock_outrank_the_list():
    lock = "[[package]]\nname = 'six'\nversion = '1.16.0'\nsource = {registry = 'x'}"
    project = "[project]\ndependencies = ['six>=1']"
    package = Package(difypkg({"pyproject.toml": project, "uv.lock": lock}))

    assert (package.requirements(), package.locked_versions()) == (["six>=1"], ["six==1.16.0"])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"a/../../beside.py": ""}, "it holds the path"),
        ({f"{n}": "" for n in range(10_000)}, "more than 10,000 files"),
        ({"add.yaml": " " * 6 * 2**20}, "add.yaml: it is larger than 5 MB"),
        ({"manifest.yaml": MANIFEST.replace("tools:", "models:")}, "it declares: models"),
        ({"manifest.yaml": MANIFEST.replace("provider.yaml", "../x")}, "no such file"),
        ({"requirements.txt": "a @ git+https://example.com/a"}, "only from the package index"),
        (
            {
                "manifest.yaml": MANIFEST.replace("3.12", "3.99"),
                "pyproject.toml": "[project]\nrequires-python = '>=3.99'",
            },
            "asks for Python 3.99.*FLOWPEN_SANDBOX_PYTHONS",
        ),
    ],
)
def test_what_cannot_work_is_refused_by_name(changes, reason):
    with pytest.raises(RunError, match=reason):
        examine(difypkg(changes))


def test_a_damaged_upload_is_only_ever_refused():
    whole, chance = difypkg(), random.Random(1)
    for _ in range(200):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[chance.randrange(len(whole))] = chance.randrange(256)
        with suppress(RunError):
            assert examine(bytes(damaged)).alias == "acme/desk/clerk"
