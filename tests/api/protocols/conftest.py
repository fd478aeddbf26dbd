import pytest

from tests.support.issuer import Issuer


@pytest.fixture(scope="session")
def issuer():
    with Issuer() as running:
        yield running


@pytest.fixture(scope="module")
def service(deployment, issuer):
    """One API on one machine and two when scaled out, which take an issuer's tokens."""
    settings = {
        "PUBLIC_URL": "https://flows.example",
        "OIDC_ISSUER": issuer.url,
        "OIDC_CLIENT_ID": "console",
        "OIDC_AUDIENCE": "flowpen",
        "OIDC_ROLE_CLAIM": "realm.groups",
        "OIDC_ROLES": "staff=runner, authors=member",
        "DATABASE_CONNECTIONS": 4,
    }
    apis = 2 if deployment.is_scaled else 1
    return deployment.shared("protocols", apis=apis, MAX_SANDBOXES=4, **settings)
