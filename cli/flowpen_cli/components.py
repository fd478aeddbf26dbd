"""Gives `run` and `check` the operator's components, which a server keeps in its database."""

from flowpen.formats import Source
from flowpen.formats.library import NOTHING_ADDED, Library
from flowpen_cli import output
from flowpen_core.errand import Perform
from flowpen_core.policy import refusals
from flowpen_core.prepared import code_in
from flowpen_core.settings import Settings


def may_need_library(source: Source, settings: Settings) -> bool:
    """Looking for components takes longer than most runs, so it is done only if they matter."""
    return bool(source.named or refusals(settings.policy, code_in(source), (), NOTHING_ADDED))


async def load_library(settings: Settings, perform: Perform) -> Library:
    from flowpen_core.catalog.discovery import find_modules
    from flowpen_core.catalog.scan import scan

    found = await scan(find_modules(settings.component_folders), perform)
    for warning in found.warnings():
        output.note(f"warning: {warning}")
    return Library(found.components)
