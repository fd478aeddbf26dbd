import pytest

from flowpen_sandbox.backends import Options
from flowpen_sandbox.doctor import diagnose
from tests.sandbox.harness import BACKENDS, lacking, open_tenants

_reports = []


@pytest.fixture
async def report():
    if not _reports:
        _reports.append(await diagnose(Options()))
    if not _reports[0].works:
        lacking(_reports[0].remedy)
    return _reports[0]


@pytest.fixture(params=BACKENDS)
async def on_each_backend(request, report):
    async with open_tenants(BACKENDS[request.param]) as tenants:
        yield tenants


@pytest.fixture
async def tenants(report):
    async with open_tenants() as tenants:
        yield tenants
