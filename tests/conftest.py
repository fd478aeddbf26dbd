import pytest
from hypothesis import HealthCheck, settings

from tests.support.model_server import ModelServer
from tests.support.service import Service, require_sandbox

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One real `flowpen serve` for all tests. Each test makes tenants of its own."""
    require_sandbox()
    with Service(tmp_path_factory.mktemp("service"), MAX_SANDBOXES=8) as running:
        yield running


@pytest.fixture
def admin(service):
    """The admin of a new tenant."""
    return service.tenant()


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server
