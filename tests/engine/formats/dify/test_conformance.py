"""Apps that other people made, from the folder that FLOWPEN_TEST_FLOWS names. They hold code, so
they run in a real sandbox."""

import asyncio
import json

import pytest

from flowpen import formats
from tests.sandbox.harness import open_tenants
from tests.support.dify_stand_ins import StandIns, example_inputs
from tests.support.service import require_sandbox, users_flow


@pytest.fixture
async def tenants():
    await asyncio.to_thread(require_sandbox)
    async with open_tenants() as opened:
        yield opened


async def test_each_case_gives_the_expected_result(tenants):
    cases = json.loads(users_flow("dify-expected.json").read_bytes())["cases"]

    assert cases
    for case in cases:
        source = formats.load(users_flow(case["file"]).read_bytes())
        # The stand-in tells the models apart by name.
        named = {
            node.id: {"model": {"name": node.id}} for node in source.nodes if node.type == "llm"
        }
        host = StandIns(source.lower(named), case.get("mock", ()))
        await host.run(tenants, case.get("query"), case["inputs"])
        result = {"answer": host.text} if source.app.is_chat else host.outputs
        assert (host.error, result) == (None, case["expected_outputs"]), case


async def test_each_app_runs_to_its_end_or_names_the_packages_that_it_needs(tenants):
    async def outcome(path):
        source = formats.load(path.read_bytes())
        host = StandIns(source.lower())
        if any(need.kind == "package" for need in host.needs):
            return "needs packages"
        await host.run(tenants, "tides" if source.app.is_chat else None, example_inputs(host.flow))
        return f"{path.name}: {host.error}" if host.error else "ran"

    outcomes = await asyncio.gather(*map(outcome, sorted(users_flow("dify").glob("*.yml"))))

    assert set(outcomes) <= {"ran", "needs packages"}
    assert outcomes.count("ran") >= 0.85 * len(outcomes) > 0
