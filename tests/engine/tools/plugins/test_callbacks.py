import pytest

from flowpen.errors import RunError
from flowpen.tools.plugins.callbacks import Callbacks
from flowpen.tools.plugins.package import Package
from tests.support.plugins import difypkg


@pytest.mark.parametrize(
    ("kind", "permission", "reason"),
    [
        ("llm", {"model": {"enabled": False, "llm": True}}, "lacks resource.permission.model.llm"),
        ("rerank", {"model": {"enabled": True, "llm": True}}, "permission.model.rerank"),
        ("tool", {"tool": None}, "permission.tool.enabled"),
        ("storage", None, "permission.storage.enabled"),
        ("app", {"app": {"enabled": True}}, "calls of the kind 'app'"),
    ],
)
async def test_a_call_is_served_only_within_the_manifest(kind, permission, reason):
    declaration = Package(difypkg()).declaration()
    declaration.manifest.resource.permission = permission

    with pytest.raises(RunError, match=reason):
        await Callbacks(None, declaration, None).serve(kind, {}, print)
