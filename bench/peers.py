"""Other projects' releases, each installed in an environment of its own under `.peers/`.

`python -m bench.peers [NAME]...` installs them. With no name it installs what the tests need.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HOME = (ROOT / ".peers").resolve()
VERSION = "1.13.0"


@dataclass(frozen=True)
class Peer:
    name: str
    packages: tuple[str, ...]
    files_only: tuple[str, ...] = ()
    """Wheels that are unpacked into `files`, where the peer's Python cannot import them."""
    bare: tuple[str, ...] = ()
    """Installed without what they depend on, of which `packages` names the part that is used."""
    python: str = ""
    """The version that it needs, if Flowpen's own interpreter is older."""

    @property
    def folder(self) -> Path:
        return HOME / self.name

    @property
    def files(self) -> Path:
        return self.folder / "files"

    @property
    def installed(self) -> bool:
        return self._stamp.exists() and self._stamp.read_text() == self._wanted

    def program(self, name: str) -> str:
        return str(self.folder / "bin" / name)

    def install(self) -> None:
        if self.installed:
            return
        print(f"Installing {self.name} into {self.folder}.", file=sys.stderr)
        # The same interpreter as Flowpen's, so that timings compare like with like.
        _uv("venv", "--clear", "--python", self._interpreter(), str(self.folder))
        install = ("pip", "install", "--python", str(self.folder))
        _uv(*install, "--compile-bytecode", *self.packages)
        if self.bare:
            _uv(*install, "--compile-bytecode", "--no-deps", *self.bare)
        if self.files_only:
            _uv(*install, "--no-deps", "--target", str(self.files), *self.files_only)
        self._stamp.write_text(self._wanted)

    def _interpreter(self) -> str:
        if not self.python or sys.version_info >= tuple(map(int, self.python.split("."))):
            return sys.executable
        # `make peers` installs this one. Without it, uv finds or fetches another.
        own = ROOT / f".tools/python/bin/python{self.python}"
        return str(own.resolve()) if own.exists() else self.python

    @property
    def _stamp(self) -> Path:
        return self.folder / "installed"

    @property
    def _wanted(self) -> str:
        return f"{self.folder} {self.packages + self.bare} {self.files_only}"


# lfx changes its behaviour when it can import `langflow`, so langflow-base stays off its path.
LFX = Peer(
    "lfx",
    (f"lfx=={VERSION}", "lfx-openai==0.2.0", "langchain-openai", "tabulate"),
    files_only=(f"langflow-base=={VERSION}",),
)
LANGFLOW = Peer("langflow", (f"langflow=={VERSION}",))
# Dify's engine. Its parsers of documents would add 550 MB, and no graph here reaches them.
GRAPHON = Peer(
    "graphon",
    (
        *("charset-normalizer", "httpx", "jinja2", "json-repair", "jsonschema", "orjson"),
        *("pydantic", "pydantic-extra-types", "pyyaml"),
    ),
    bare=("graphon==0.8.0",),
    python="3.12",
)
CHROMA = Peer("chroma", ("chromadb==1.5.9",))
PEERS = {peer.name: peer for peer in (GRAPHON, LFX, LANGFLOW, CHROMA)}


def starter_flow(name: str) -> Path:
    """The file of one of Langflow's starter flows, such as "Basic Prompting"."""
    return LFX.files / "langflow/initial_setup/starter_projects" / f"{name}.json"


def clean_environment(home: Path) -> dict[str, str]:
    """What a compared program is started with: none of the caller's settings, and no telemetry."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "true",
        "LANGFLOW_DO_NOT_TRACK": "true",
        "LANGFLOW_DEACTIVATE_TRACING": "true",
        # With no network, a library of Langflow's would retry this download as it starts.
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }


def _uv(*arguments: str) -> None:
    uv = shutil.which("uv") or str(ROOT / ".tools/bin/uv")
    subprocess.run([uv, "--quiet", *arguments], check=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or [GRAPHON.name, LFX.name]:
        if name not in PEERS:
            sys.exit(f"Unknown peer '{name}'. Choose from: {', '.join(PEERS)}.")
        PEERS[name].install()
