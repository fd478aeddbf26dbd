import pytest

from tests.support.issuer import Issuer
from tests.support.service import Service


@pytest.fixture(scope="session")
def issuer():
    with Issuer() as running:
        yield running


@pytest.fixture(scope="session")
def service(deployment, issuer, tmp_path_factory):
    """One API on one machine and two when scaled out, which take an issuer's tokens."""
    settings = deployment() | {
        "PUBLIC_URL": "https://flows.example",
        "OIDC_ISSUER": issuer.url,
        "OIDC_AUDIENCE": "flowpen",
        "OIDC_ROLE_CLAIM": "realm.groups",
        "OIDC_ROLES": "staff=runner, authors=member",
        "DATABASE_CONNECTIONS": 4,
    }
    apis, folder = 2 if "REDIS_URL" in settings else 1, tmp_path_factory.mktemp("protocols")
    with Service(folder, apis=apis, MAX_SANDBOXES=4, DRAIN_S=0, **settings) as running:
        yield running
