"""Writes docs/langflow-components.md from the mappings of Langflow's built-ins."""

from collections import Counter
from pathlib import Path

from flowpen.formats.langflow.builtin_forms import components_of
from flowpen.formats.langflow.builtins import NATIVE
from flowpen.formats.langflow.known_code import TABLE
from flowpen.formats.langflow.mapping import Builtin
from flowpen.on_lfx import builtins as long_tail

PAGE = Path(__file__).parents[1] / "docs" / "langflow-components.md"
_HEAD = """# Langflow's components

What each of Langflow's built-ins runs as. `make docs` writes this page from the importer.
[Langflow flows](langflow.md) has the rules and the differences.

## Native

{count} classes run as Flowpen's own [components](components.md). "Sources" counts the released
versions of a class that are known by hash. "Not given" lists the methods of outputs that the native
version lacks.

| Node | Class | Runs as | Sources | Not given |
|---|---|---|---|---|"""


def page() -> str:
    sources = Counter(line.partition(" ")[0] for line in TABLE.read_text().splitlines())
    rows = sorted((_row(each, sources[name]) for name, each in NATIVE.items()), key=str.casefold)
    others = sorted(sources.keys() - NATIVE.keys(), key=str.casefold)
    refused = [name for name in others if long_tail.needs_server(name)]
    bundles: dict[str | None, list[str]] = {}
    for name in (name for name in others if name not in refused):
        bundles.setdefault(long_tail.bundle_of(long_tail.todays_name(name)), []).append(name)
    discontinued = bundles.pop(None, [])
    return "\n".join(
        [
            _HEAD.format(count=len(NATIVE)),
            *rows,
            "\n## On lfx\n\nThese run on the [installed lfx](lfx.md).\n",
            "| `flowpen lfx install` | Classes |\n|---|---|",
            *(
                f"| {f'`{bundle}`' if bundle else 'Any set'} | {', '.join(bundles[bundle])} |"
                for bundle in sorted(bundles, key=str)
            ),
            "\n## Discontinued\n\nLangflow no longer has these, so the file's own code runs, as "
            f"custom code.\n\n{', '.join(discontinued)}",
            f"\n## Refused\n\nThese need Langflow's server.\n\n{', '.join(refused)}\n",
        ]
    )


def _row(builtin: Builtin, sources: int) -> str:
    title = (
        builtin.listing.title if builtin.listing else builtin.class_name.removesuffix("Component")
    )
    components = ", ".join(f"`{name}`" for name in components_of(builtin)) or "an edge"
    lacking = ", ".join(f"`{method}`" for method, port in builtin.outputs.items() if not port)
    return f"| {title} | {builtin.class_name} | {components} | {sources} | {lacking} |"


if __name__ == "__main__":
    PAGE.write_text(page())
