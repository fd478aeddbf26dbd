"""Programs from conda-forge, which `make programs` installs."""

from tests.support.service import ROOT, missing


def program(name, prefix="programs"):
    if not (path := ROOT / ".tools" / prefix / "bin" / name).exists():
        missing(f"there is no {name}; run `make programs`")
    return path
