"""Other tools' own clients, unpacked under `.peers/clients` on first use.

RAGFlow's newest asks for Python 3.13, but runs on ours.
"""

import importlib
import shutil
import subprocess
import sys
from unittest.mock import patch

from bench import peers
from tests.support.service import missing


def ragflow_sdk(version):
    return _client("ragflow-sdk", version)


def langflow_sdk():
    return _client("langflow-sdk", "0.4.0")


def langflow_client():
    return _client("langflow-client", "0.1.0")


def _client(package, version):
    folder = peers.HOME / "clients" / f"{package}-{version}"
    if not (stamp := folder / "installed").exists():
        uv = shutil.which("uv") or peers.ROOT / ".tools/bin/uv"
        options = ["--quiet", "--no-deps", "--python-version", "3.13", "--target", folder]
        if subprocess.run([uv, "pip", "install", *options, f"{package}=={version}"]).returncode:
            missing(f"cannot fetch {package} {version}")
        stamp.touch()
    with patch.object(sys, "path", [str(folder), *sys.path]):
        return importlib.import_module(package.replace("-", "_"))
