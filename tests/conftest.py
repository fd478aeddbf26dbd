import pytest
from hypothesis import HealthCheck, settings

from tests.support.model_server import ModelServer
from tests.support.package_index import PackageIndex
from tests.support.s3 import S3
from tests.support.servers import Postgres, Redis, scaled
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


@pytest.fixture(scope="session", params=["one machine", "scaled out"])
def deployment(request):
    """Gives the settings of a new installation of each kind."""
    if request.param == "one machine":
        require_sandbox()
        return dict
    servers = request.getfixturevalue("postgres"), request.getfixturevalue("redis")
    s3 = request.getfixturevalue("s3")
    return lambda: {"workers": 1, **scaled(*servers, docker=True), **s3.new_store()}


@pytest.fixture(scope="session")
def package_index():
    with PackageIndex() as server:
        yield server


@pytest.fixture(scope="session")
def service(deployment, package_index, tmp_path_factory):
    """One real installation of each kind for all tests. Each test makes tenants of its own."""
    folder = tmp_path_factory.mktemp("service")
    with Service(
        folder, MAX_SANDBOXES=8, DRAIN_S=0, PACKAGE_INDEX=package_index.url, **deployment()
    ) as running:
        yield running


@pytest.fixture
def admin(service):
    """The admin of a new tenant."""
    return service.tenant()


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server
