"""What a flow can be built from."""

from typing import Annotated, Any, Literal

from flowpen.component import doc
from flowpen.values import cut
from flowpen_api.mcp.builder import summaries
from flowpen_api.mcp.builder.declaring import READS, Offset, builder, tool
from flowpen_api.mcp.serving import Call

Format = Annotated[Literal["flowpen", "langflow"], doc("That of the flow. New flows are flowpen.")]

_MOST_NAMES = 100


async def search_components(
    call: Call,
    query: Annotated[str, doc("Some words. Without any, all are listed.", max_length=200)] = "",
    format: Format = "flowpen",
    offset: Offset = 0,
) -> dict[str, Any]:
    """Lists the components that a node can use, those with most of the words first."""
    every = builder(call).components(format)
    # A word's start finds its other forms: "retrieval" finds "retrieve".
    words = [word[:6] for word in query.casefold().split() if len(word) > 2]

    def score(component: dict[str, str]) -> tuple[int, ...]:
        texts = f"{component['type']} {component['description']}", component["type"]
        return tuple(sum(word in text.casefold() for word in words) for text in texts)

    found = sorted((each for each in every if any(score(each))), key=score, reverse=True)
    lines = [f"{each['type']}: {_summary(each['description'])}" for each in found or every]
    note = {"note": "Nothing matches, so these are all."} if words and not found else {}
    return note | summaries.page("components", lines, offset)


async def describe_component(call: Call, type: str, format: Format = "flowpen") -> dict[str, Any]:
    """Gives a component's fields, with their types and defaults, and its outputs."""
    node = await builder(call).component(type, format)
    return {key: each for key, each in summaries.whole(node).items() if key not in ("id", "values")}


async def list_available(call: Call) -> dict[str, Any]:
    """Names the tenant's model providers, knowledge bases, variables and tool providers."""
    tenant = call.caller.tenant
    providers = [
        {"name": each.name, "default_model": each.default_model, "fallback": each.fallback}
        for each in tenant.providers
    ]
    bases = [{"name": each.name, "about": _summary(each.description)} for each in tenant.bases]
    named: dict[str, list[Any]] = {
        "model_providers": [summaries.filled(each) for each in providers],
        "knowledge_bases": [summaries.filled(each) for each in bases],
        "variables": sorted(tenant.variables),
        "tool_providers": sorted({each.name for each in tenant.tool_providers.values()}),
    }
    return {
        kind: [*names[:_MOST_NAMES], "…"] if len(names) > _MOST_NAMES else names
        for kind, names in named.items()
    }


def _summary(description: str) -> str:
    return cut(" ".join(description.partition("\n\n")[0].split()), 200)


TOOLS = [tool(each, READS) for each in (search_components, describe_component, list_available)]
