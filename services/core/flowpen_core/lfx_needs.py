"""What a flow's nodes on lfx ask of the operator's set, and of policy."""

import re
from collections.abc import Iterator

from flowpen.flow import LFX, LFX_CODE, Flow, Node
from flowpen.needs import Need
from flowpen.on_lfx import VERSION, install_command
from flowpen.on_lfx.builtins import RUN_CODE
from flowpen_core.packages import Environment

IN_EVERY_SET = frozenset(
    {
        *("aiofiles", "aiohttp", "cachetools", "defusedxml", "dotenv", "emoji", "fastapi", "jq"),
        *("json_repair", "jsonschema", "jwt", "langchain", "langchain_classic", "langgraph"),
        *("langchain_community", "langchain_core", "langchain_openai", "langchain_text_splitters"),
        *("langsmith", "lfx_openai", "loguru", "markitdown", "networkx", "openai", "openpyxl"),
        *("PIL", "pypdf", "rich", "sqlalchemy", "tenacity", "tiktoken", "toml", "validators"),
    }
)
"""Modules that code often imports. A flow that needs lfx need not list these too."""

_FROM_IMPORT = re.compile(r"(?m)^from ([\w.]{1,80}) import")
_MAX_PRELOADS = 100


def lack_of(need: Need, installed: Environment | None) -> str | None:
    remedy = f"the operator can install it with `{install_command(need.name)}`"
    if not installed or f"lfx=={VERSION}" not in installed.contents.installed:
        return f"runs on lfx {VERSION}, which is not installed; {remedy}"
    if need.component and need.component not in installed.contents.components:
        return f"needs Langflow's {need.component}, which the installed lfx lacks; {remedy}"
    return None


def executes_code(node: Node) -> bool:
    """Whether it is a built-in that runs what its fields or a model give it."""
    return node.component == LFX and str(node.params.get("entry")) in RUN_CODE


def preloads_of(flow: Flow) -> list[str]:
    """Built-ins' classes, and modules, that are worth loading before its runs are forked."""
    return list(dict.fromkeys(_preloads(flow)))[:_MAX_PRELOADS]


def _preloads(flow: Flow) -> Iterator[str]:
    for node in flow.graph.walk():
        if node.component == LFX:
            yield str(node.params.get("entry"))[:80]
        elif node.component == LFX_CODE:
            for module in _FROM_IMPORT.findall(node.code or ""):
                yield re.sub(r"^langflow\.", "lfx.", module)
        yield from (name[:80] for name in flow.packages.get(node.id, ()))
