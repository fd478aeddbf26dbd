"""Builds the set, in an installing sandbox."""

import asyncio
import sys
from pathlib import Path

from flowpen.component import current_context
from flowpen.on_lfx import BASE
from flowpen.on_lfx.survey import SHARED, Survey
from flowpen.packages import Contents
from flowpen.packages.archive import send_files
from flowpen.packages.uv import VirtualEnvironment

PINS = Path(__file__).with_name("pins.txt")
"""The versions of lfx, its official bundles and all that they need, from `scripts/lfx_pins.py`."""


async def build(requirements: list[str], own: dict[str, str]) -> Contents:
    """A pin gives way only to a requirement that cannot do with it."""
    context = current_context.get()
    environment = VirtualEnvironment(context, Path("environment").absolute())
    pins = dict(line.split("==") for line in PINS.read_text().splitlines())
    pins |= {name: own[name] for name in SHARED if name in own}
    locked = await environment.lock([*BASE, *requirements], map("==".join, pins.items()))
    await environment.install(sys.executable, locked)
    await environment.compile(environment.folder)
    survey = await asyncio.to_thread(Survey, environment.site, own)
    context.log("Storing the set")
    return survey.contents(await send_files(context.host, survey.files()))
