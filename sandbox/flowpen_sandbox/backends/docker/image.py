"""The sandbox's image. None is published, so it is built from the installed packages."""

import hashlib
import io
import tarfile
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from docker import APIClient
from docker.errors import ImageNotFound
from packaging.specifiers import SpecifierSet

import flowpen
import flowpen_sandbox
from flowpen.errors import Unavailable
from flowpen_sandbox.backends.docker.client import connect
from flowpen_sandbox.libraries import LIBRARIES

VERSION_LABEL = "flowpen.sandbox.version"


@cache
def default_name() -> str:
    """Its tag follows the sources, so a changed checkout never runs on an older guest."""
    digest = hashlib.sha256(b"".join(_sources().values())).hexdigest()
    return f"flowpen-sandbox:{metadata.version('flowpen')}-{digest[:12]}"


def find(api: APIClient, name: str) -> str:
    """The id of an image that fits this Flowpen. It is never pulled."""
    remedy = f"Build it:\n  flowpen image{f' --tag {name}' if name else ''}"
    name = name or default_name()
    try:
        found = api.inspect_image(name)  # type: ignore[no-untyped-call]
    except ImageNotFound:
        raise Unavailable(f"Docker has no image {name}. {remedy}") from None
    ours = metadata.version("flowpen")
    theirs = (found["Config"].get("Labels") or {}).get(VERSION_LABEL)
    if theirs != ours:
        what = f"is for Flowpen {theirs}, and this is {ours}" if theirs else "is not a sandbox's"
        raise Unavailable(f"The image {name} {what}. {remedy}")
    return str(found["Id"])


def build(name: str, *, base: str | None = None, network: str | None = None) -> Iterator[str]:
    """Gives the builder's output as it comes."""
    with connect() as api:
        for event in api.build(
            fileobj=_context(),
            custom_context=True,
            tag=name,
            buildargs={"BASE": base} if base else {},
            network_mode=network,
            rm=True,
            forcerm=True,
            decode=True,
        ):
            if "error" in event:
                raise Unavailable(f"The image could not be built: {event['error']}")
            yield event.get("stream", "")


def _context() -> io.BytesIO:
    """Laid out as a checkout is, for the one Dockerfile."""
    context = io.BytesIO()
    with tarfile.open(fileobj=context, mode="w") as archive:
        dockerfile = Path(__file__).with_name("Dockerfile").read_bytes()
        files = _sources() | {"Dockerfile": dockerfile, "requirements.txt": _installed_versions()}
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    context.seek(0)
    return context


def _sources() -> dict[str, bytes]:
    sources = {}
    for place, package in (("engine", flowpen), ("sandbox", flowpen_sandbox)):
        folder = Path(package.__path__[0])
        for path in sorted(folder.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                sources[f"{place}/{path.relative_to(folder.parent)}"] = path.read_bytes()
    return sources


def _installed_versions() -> bytes:
    """So that flows get the same libraries as they would under bubblewrap."""
    return "".join(map(_pin, sorted([*LIBRARIES, "uv"]))).encode()


def _pin(name: str) -> str:
    """It does not bind an image whose Python is too old for that version."""
    installed = metadata.metadata(name)
    pythons = SpecifierSet(",".join(installed.get_all("Requires-Python") or [">=3"]))
    where = sorted(f"python_full_version {each.operator} '{each.version}'" for each in pythons)
    return f"{name}=={installed['Version']} ; {' and '.join(where)}\n"
