import pytest
from hypothesis import HealthCheck, settings

from tests.support.deployments import ONE_MACHINE, SCALED_OUT, Deployment
from tests.support.model_server import ModelServer
from tests.support.package_index import PackageIndex
from tests.support.s3 import S3
from tests.support.servers import Postgres, Redis
from tests.support.tiers import is_left_out

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="module", params=[ONE_MACHINE, SCALED_OUT])
def deployment(request):
    return Deployment(request)


@pytest.fixture(scope="session")
def package_index():
    with PackageIndex() as server:
        yield server


@pytest.fixture(scope="module")
def service(deployment, package_index):
    """One real installation of each kind for all tests. Each test makes tenants of its own."""
    return deployment.shared("service", MAX_SANDBOXES=8, PACKAGE_INDEX=package_index.url)


@pytest.fixture
def admin(service):
    """The admin of a new tenant."""
    return service.tenant()


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
    items[:] = [item for item in items if not is_left_out(item)]
    # Files are dealt out to the processes in this order, and a slow one must not come last.
    slow = "scaled", "deploy", "sandbox", "backends"
    items.sort(key=lambda item: item.path.parent.name not in slow)
