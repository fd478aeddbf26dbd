"""Which tests `make test` leaves to `make test-all`, so that CI keeps within its time."""

import os

from tests.support.deployments import SCALED_OUT

RUNS_ALL = bool(os.environ.get("FLOWPEN_TEST_ALL"))

# Between them they cover runs, stores, vectors, files, several replicas and containers.
_ALWAYS_SCALED_OUT_TOO = {
    *("test_runs", "test_flows", "test_files", "test_tenants", "test_policy", "test_delivery"),
    *("test_knowledge", "test_dify_api", "test_mcp", "test_openai", "test_builder"),
}


def is_left_out(item):
    if RUNS_ALL:
        return False
    if item.get_closest_marker("slow"):
        return True
    deployment = item.callspec.params.get("deployment") if hasattr(item, "callspec") else None
    return deployment == SCALED_OUT and item.path.stem not in _ALWAYS_SCALED_OUT_TOO
