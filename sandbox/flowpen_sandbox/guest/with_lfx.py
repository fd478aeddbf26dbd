"""Makes a parent the warm one for lfx. The set is the operator's, and holds no tenant data."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, machinery, util

from flowpen.host import Job
from flowpen.on_lfx import site_of
from flowpen_sandbox.guest import SCRATCH_DESCRIPTOR, scratch

WARM_UP = "flowpen.on_lfx.warm_up"
OUR_MCP = "flowpen.tools.mcp.connection"
"""It needs a later release of the MCP SDK than lfx does."""

_SETTINGS = {
    "DO_NOT_TRACK": "true",
    "LANGFLOW_DEACTIVATE_TRACING": "true",
    "LANGFLOW_CONFIG_DIR": "/tmp",
    # The sandbox is the guard here, and lfx's own would refuse the addresses that it hands out.
    "LANGFLOW_SSRF_PROTECTION_ENABLED": "false",
    "LANGFLOW_CONNECTOR_SSRF_VALIDATION_ENABLED": "false",
    "LANGFLOW_RESTRICT_LOCAL_FILE_ACCESS": "false",
}


def load(digest: str, names: list[str]) -> None:
    """The set comes first in the path: lfx needs older releases of some of our libraries."""
    if (site := site_of(digest)) not in sys.path:
        sys.path.insert(0, site)
        os.environ.update(_SETTINGS)
    import_module(WARM_UP).preload(names)


@contextmanager
def somewhere_to_write() -> Iterator[None]:
    """Libraries make folders in their home as they load, and a parent has none."""
    token, earlier = os.urandom(8).hex(), os.dup(SCRATCH_DESCRIPTOR)
    os.dup2(folder := scratch.create(token), SCRATCH_DESCRIPTOR)
    try:
        yield
    finally:
        os.dup2(earlier, SCRATCH_DESCRIPTOR)
        os.close(earlier)
        os.close(folder)
        scratch.remove(token)


def choose_mcp(job: Job) -> None:
    """In a run's own process: if it reaches MCP servers through us, it gets our SDK."""
    if OUR_MCP in job.libraries and (spec := machinery.PathFinder.find_spec("mcp", sys.path[1:])):
        for name in [name for name in sys.modules if name.partition(".")[0] == "mcp"]:
            del sys.modules[name]
        sys.modules["mcp"] = module = util.module_from_spec(spec)
        assert spec.loader
        spec.loader.exec_module(module)
