"""RAGFlow's own SDK. Its newest release asks for Python 3.13 but runs on ours, so it is
unpacked under `.peers/clients` on first use.
"""

import importlib
import shutil
import subprocess
import sys
from unittest.mock import patch

from bench import peers
from tests.support.service import missing


def ragflow_sdk(version):
    folder = peers.HOME / "clients" / f"ragflow-sdk-{version}"
    if not (stamp := folder / "installed").exists():
        uv = shutil.which("uv") or peers.ROOT / ".tools/bin/uv"
        options = ["--quiet", "--no-deps", "--python-version", "3.13", "--target", folder]
        if subprocess.run([uv, "pip", "install", *options, f"ragflow-sdk=={version}"]).returncode:
            missing(f"cannot fetch ragflow-sdk {version}")
        stamp.touch()
    with patch.object(sys, "path", [str(folder), *sys.path]):
        return importlib.import_module("ragflow_sdk")
