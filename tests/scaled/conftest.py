import pytest

from tests.support.servers import Postgres, Redis, scaled
from tests.support.service import Service


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two APIs and two workers, on servers of their own, which tests may stop and start."""
    with Postgres() as postgres, Redis() as redis:
        settings = {**scaled(postgres, redis, docker=True), "LEASE_S": 9, "DRAIN_S": 100}
        with Service(tmp_path_factory.mktemp("cluster"), apis=2, workers=2, **settings) as service:
            service.postgres, service.redis = postgres, redis
            yield service
