import sys

import pytest

from bench import peers
from tests.support import oracle


@pytest.fixture(scope="package")
def _loaded_from_peer():
    """Kept between tests, as LangChain takes seconds to import."""
    return {}


@pytest.fixture
def langchain(_loaded_from_peer, monkeypatch):
    """LangChain can be imported, as if it were among the tenant's packages."""
    oracle.require()
    site = str(next(peers.LFX.folder.glob("lib/*/site-packages")))
    monkeypatch.setattr(sys, "path", [*sys.path, site])
    sys.modules.update(_loaded_from_peer)
    yield
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(site):
            _loaded_from_peer[name] = sys.modules.pop(name)
