"""Runs single Langflow components on the real `lfx`, which the operator installs as a package set.

The services read this module, `builtins` and `survey`. Those that import lfx itself load only in a
sandbox that holds the set.
"""

from flowpen.packages import folder_of

VERSION = "1.13.0"
"""Most of what we call in lfx is private to it, so it is this release or none."""
BASE = (f"lfx=={VERSION}", "lfx-openai", "langchain-community", "jq")
"""Every set has these. lfx's own components import the last two."""

SITE = "site-packages"
INDEX = "index.json"
"""What a set's folder holds."""


def site_of(digest: str) -> str:
    return f"{folder_of(digest)}/{SITE}"


def install_command(requirement: str = "lfx") -> str:
    quoted = f"'{requirement}'" if "[" in requirement else requirement
    return "flowpen lfx install" + ("" if requirement == "lfx" else f" {quoted}")
