"""A process may take a second run only if neither has any tenant code."""

import asyncio

from tests.sandbox.harness import open_tenants
from tests.support.flows import flow
from tests.support.service import HELLO

LOOKS_FOR_LEFTOVERS = """
import os

def main(reversed_text):
    # The text is compared a byte at a time, so that looking for it does not put it there.
    found = 0
    with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb", buffering=0) as memory:
        for line in [line for line in maps if " rw-p " in line]:
            start, end = (int(each, 16) for each in line.split()[0].split("-"))
            pieces = read(memory, start, end)
            text = reversed_text.encode()
            found += sum(
                all(pieces[at + index] == byte for index, byte in enumerate(reversed(text)))
                for at in places(pieces[: -len(text)], text[-3:][::-1])
            )
    return [os.getpid(), found]

def read(memory, start, end):
    try:
        return os.pread(memory.fileno(), end - start, start)
    except OSError:  # It has been freed since.
        return b""

def places(data, start):
    at = -1
    while (at := data.find(start, at + 1)) >= 0:
        yield at
"""


async def test_runs_that_share_processes_get_their_own_answers():
    async with open_tenants() as tenants:

        async def ask(caller):
            texts = [f"{caller}.{turn}" for turn in range(40)]
            replies = [(await tenants.run(flow(HELLO), text)).text for text in texts]
            assert replies == [f"You said: {text}" for text in texts]

        await asyncio.gather(*map(ask, range(5)))


async def test_custom_code_never_gets_a_process_that_has_had_a_run():
    said = "a-phrase-of-an-earlier-run"
    async with open_tenants() as tenants:
        pids = set()
        for _ in range(3):
            for _ in range(10):
                await tenants.run(flow(HELLO), said)
            pid, found = await tenants.result(LOOKS_FOR_LEFTOVERS, reversed_text=said[::-1])
            pids.add(pid)
            assert found == 0
        assert len(pids) == 3
        _, found = await tenants.result(LOOKS_FOR_LEFTOVERS, reversed_text="eulav_dilavni")
        assert found, "the search finds what is there"


async def test_a_template_cannot_reach_into_the_process():
    source = """
    nodes:
      peek: {use: format_records, with: {records: x, template: "{text.__class__.__init__}"}}
    """
    async with open_tenants() as tenants:
        assert "starts with an underscore" in (await tenants.run(flow(source))).error.message
