"""Makes a parent the warm one for lfx. The set is the operator's, and holds no tenant data."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, machinery, util

from flowpen.on_lfx import site_of
from flowpen_sandbox.guest import SCRATCH_DESCRIPTOR, scratch

WARM_UP = "flowpen.on_lfx.warm_up"
OUR_MCP = "flowpen.tools.mcp.connection"
"""It needs a later release of the MCP SDK than lfx does."""
_USE_MCP = (OUR_MCP, "flowpen.tools.mcp.links")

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


class OurMcpOnDemand:
    """An import hook for a run's process: once it reaches MCP servers through us, `mcp` is ours."""

    def __init__(self, digest: str) -> None:
        self._site = site_of(digest)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name not in _USE_MCP or self not in sys.meta_path:
            return
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        spec = machinery.PathFinder.find_spec("mcp", [at for at in sys.path if at != self._site])
        assert spec and spec.loader
        for loaded in [each for each in sys.modules if each.partition(".")[0] == "mcp"]:
            del sys.modules[loaded]
        sys.modules["mcp"] = module = util.module_from_spec(spec)
        spec.loader.exec_module(module)
