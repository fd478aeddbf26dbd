import json
import random
from contextlib import suppress

import msgspec
import pytest
import yaml

from flowpen.errors import RunError
from flowpen.tools.plugins.installing import examine
from flowpen.tools.plugins.package import Package
from flowpen.tools.provider import Declared, DeclaredValue
from tests.support.plugins import FOLDER, difypkg

MANIFEST = (FOLDER / "manifest.yaml").read_text()


def test_files_as_windows_saves_them_declare_the_same():
    saved = "\ufeff" + MANIFEST.replace("\n", "\r\n") + "type: plugin\r\n"

    assert examine(difypkg({"manifest.yaml": saved})) == Declared(
        "acme/desk/clerk",
        1024,
        (
            DeclaredValue("key", "Key", secret=True, required=True),
            DeclaredValue("office", "Office", default="head-office"),
        ),
    )


def test_a_credential_is_declared_as_texts_within_what_the_services_take():
    many = [{"value": number} for number in range(100)]
    fields = {
        "pin": {"type": "secret-input", "default": "1234", "label": {"zh_Hans": "码" * 500}},
        "safe": {"type": "boolean", "default": False},
        "floor": {"type": "select", "options": many[:2], "required": True},
        "room": {"type": "select", "options": many, "default": "x" * 500},
    } | {f"spare{number}": {"type": "text-input"} for number in range(100)}
    provider = yaml.safe_load((FOLDER / "provider.yaml").read_text())
    text = json.dumps(provider | {"credentials_for_provider": fields})

    declared = examine(difypkg({"provider.yaml": text}))

    assert msgspec.convert(msgspec.to_builtins(declared), Declared).values[:4] == (
        DeclaredValue("pin", "码" * 60, secret=True),
        DeclaredValue("safe", default="false", options=("true", "false")),
        DeclaredValue("floor", required=True, options=("0", "1")),
        DeclaredValue("room"),
    )
    assert declared.public_values[:3] == ["safe", "floor", "room"]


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
