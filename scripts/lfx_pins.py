"""Makes the lfx set's pins, and the table of which bundle brings each of Langflow's built-ins.

    uv run scripts/lfx_pins.py

Run it after a change to `flowpen.on_lfx.VERSION`. It unpacks wheels, and runs nothing in them.
"""

import subprocess
import sys
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement

from flowpen.on_lfx import BASE, VERSION
from flowpen.on_lfx.building import PINS
from flowpen.on_lfx.builtins import BUNDLES
from flowpen.on_lfx.finding import components_in
from flowpen.packages.requirements import name_of

COLLECTION = "lfx-bundles"
"""It has an extra for each of its folders."""


def uv(*arguments: str | Path, given: list[str]) -> list[str]:
    command = [sys.executable, "-m", "uv", "--quiet", "pip", *arguments, "-"]
    done = subprocess.run(command, input="\n".join(given), check=True, text=True, stdout=-1)
    return done.stdout.split()


def unpack(pins: list[str], folder: Path) -> None:
    uv("install", "--no-deps", "--only-binary=:all:", "--target", folder, "-r", given=pins)


def official_bundles(folder: Path) -> list[str]:
    unpack([f"langflow=={VERSION}"], folder)
    (langflow,) = metadata.distributions(path=[str(folder)])
    names = {Requirement(line).name for line in langflow.requires or ()}
    return sorted(name for name in names if name.startswith("lfx-"))


def requirement_for(module: str, extras: list[str]) -> str:
    package, folder, *_ = module.split(".")
    if (name := name_of(package)) == COLLECTION:
        return f"{name}[{name_of(folder)}]" if name_of(folder) in extras else name
    return "" if name in map(name_of, BASE) else name


def main() -> None:
    with TemporaryDirectory() as temporary:
        bundles, site = official_bundles(Path(temporary, "langflow")), Path(temporary, "site")
        pins = uv("compile", "--no-header", "--no-annotate", given=[*BASE, *bundles])
        unpack([pin for pin in pins if name_of(pin) in ("lfx", *bundles)], site)
        (collection,) = metadata.distributions(name=COLLECTION, path=[str(site)])
        extras = collection.metadata.get_all("Provides-Extra", [])
        table = {name: requirement_for(at.module, extras) for name, at, _ in components_in(site)}
    PINS.write_text("".join(f"{pin}\n" for pin in pins))
    BUNDLES.write_text("".join(f"{name} {table[name]}".strip() + "\n" for name in sorted(table)))


if __name__ == "__main__":
    main()
