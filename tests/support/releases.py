"""Built-in components as earlier releases of Langflow shipped them.

The wheels are unpacked under `.peers/releases` on first use, or beforehand by
`python -m tests.support.releases`. Only their files are read.
"""

import functools
import os
import re
import shutil
import subprocess

import pytest

from bench import peers
from bench.exports import Node

# By Langflow's version, the wheel that holds its components.
RELEASES = {
    "1.0": "langflow-base==0.0.76",
    "1.1": "langflow-base==0.1.1",
    "1.2": "langflow-base==0.2.0",
    "1.4": "langflow-base==0.4.3",
    "1.5": "langflow-base==0.5.1",
    "1.6": "langflow-base==0.6.9",
    "1.7": "lfx==0.2.2",
    "1.9": "lfx==0.4.3",
}

_TYPES = {str: "str", int: "int", float: "float", bool: "bool", list: "table", dict: "dict"}


def install(release, wheel=None):
    folder = peers.HOME / "releases" / release
    if not (stamp := folder / "installed").exists():
        uv = shutil.which("uv") or peers.ROOT / ".tools/bin/uv"
        options = ["--quiet", "--no-deps", "--target", folder]
        subprocess.run([uv, "pip", "install", *options, wheel or RELEASES[release]], check=True)
        stamp.touch()
    return folder


def _fetched(release):
    try:
        return install(release)
    except subprocess.CalledProcessError:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"cannot fetch Langflow {release}")


def starter(release, name):
    """The bytes of one of that release's starter flows."""
    return (_fetched(release) / f"langflow/initial_setup/starter_projects/{name}.json").read_bytes()


@functools.cache
def source(release, class_name):
    folder = _fetched(release)
    paths = (path for path in folder.glob("*/components/*/*.py") if "deactivated" not in path.parts)
    texts = (path.read_text() for path in paths)
    return next(text for text in texts if re.search(rf"^class {class_name}\(", text, re.MULTILINE))


def add(flow, release, class_name, **values):
    """Add that release's component to an `Export`. The installed lfx can run it too."""
    code = source(release, class_name)
    node = flow.add_custom(code)
    node.set(code=code, **values)
    return node


def add_saved(flow, release, class_name, outputs, values, fills=()):
    """The same for a component that lfx cannot load. `outputs` has each output's method."""
    template = {
        name: {
            "type": _TYPES[type(value)],
            "value": value,
            "show": True,
            "tool_mode": name in fills,
        }
        for name, value in {"input_value": "", **values}.items()
    }
    template["code"] = {"type": "code", "value": source(release, class_name)}
    listed = [{"name": name, "method": method, "types": []} for name, method in outputs.items()]
    body = {"template": template, "outputs": listed}
    flow.nodes.append(node := Node(f"{class_name}-{len(flow.nodes)}", class_name, body))
    return node


if __name__ == "__main__":
    for each in RELEASES:
        install(each)
