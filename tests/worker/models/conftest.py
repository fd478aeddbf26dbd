import pytest

from flowpen_worker.models import client
from tests.support.model_caller import Caller
from tests.support.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
async def caller(server, monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT_S", 0)
    async with client.ModelClient() as models:
        yield Caller(models, server)
