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

# By Langflow's version, the wheel that holds its components.
RELEASES = {
    "1.0": "langflow-base==0.0.76",
    "1.1": "langflow-base==0.1.1",
    "1.2": "langflow-base==0.2.0",
    "1.4": "langflow-base==0.4.3",
    "1.5": "langflow-base==0.5.1",
    "1.7": "lfx==0.2.2",
}


def install(release):
    folder = peers.HOME / "releases" / release
    if not (stamp := folder / "installed").exists():
        uv = shutil.which("uv") or peers.ROOT / ".tools/bin/uv"
        options = ["--quiet", "--no-deps", "--target", folder]
        subprocess.run([uv, "pip", "install", *options, RELEASES[release]], check=True)
        stamp.touch()
    return folder


@functools.cache
def source(release, class_name):
    try:
        folder = install(release)
    except subprocess.CalledProcessError:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"cannot fetch Langflow {release}")
    paths = (path for path in folder.glob("*/components/*/*.py") if "deactivated" not in path.parts)
    texts = (path.read_text() for path in paths)
    return next(text for text in texts if re.search(rf"^class {class_name}\(", text, re.MULTILINE))


def add(flow, release, class_name, **values):
    """Add that release's component to an `Export`. The installed lfx can run it too."""
    code = source(release, class_name)
    node = flow.add_custom(code)
    node.set(code=code, **values)
    return node


if __name__ == "__main__":
    for each in RELEASES:
        install(each)
