import pytest

from tests.support.browser import Console, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def console(service, browser):
    window = Console(browser, service.address)
    yield window
    window.close()
