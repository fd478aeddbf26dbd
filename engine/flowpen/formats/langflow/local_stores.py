"""Refuses a vector store that counts on a disk, since what code writes lasts only for its run."""

from flowpen.flow import Const
from flowpen.formats.langflow.resolved import Resolved
from flowpen.formats.langflow.settings import Settings

_RECORDS = "ingest_data"
_PLACES = ("persist_directory", "path", "uri")
_INSTEAD = "use a Knowledge node, or a store on a server"


def refuse_local_store(node: Settings, resolved: Resolved) -> None:
    if _RECORDS not in node.fields:
        return
    if resolved.class_name == "FaissVectorStoreComponent":
        # It never adds to an index, so one that is built and read in one run loses nothing.
        if not (_RECORDS in node.links and _is_read(node, resolved)):
            why = f"must fill the index in the run that searches it, as none is kept; {_INSTEAD}"
            node.refuse(_RECORDS, why)
        return
    for name in _PLACES:
        match node.value(name) if name in node.fields else None:
            case Const(str(place)) if place.strip() and not (name == "uri" and _is_remote(place)):
                node.refuse(name, f"names a place on disk, which no run keeps; {_INSTEAD}")
            case Const() | None:
                pass
            case _ if name != "uri":
                node.refuse(name, f"is given a place on disk, which no run keeps; {_INSTEAD}")


def _is_read(node: Settings, resolved: Resolved) -> bool:
    queries = (node.value(name) for name in ("search_query", "search_input") if name in node.fields)
    outputs = resolved.saved.outputs
    # With no edge from it, all its outputs count as in use.
    gives_store = len(node.ports) < len(outputs) and any(
        outputs[name].method not in ("search_documents", "as_dataframe")
        for name in node.ports
        if name in outputs
    )
    is_asked = any(query not in (None, Const("")) for query in queries)
    return is_asked or gives_store or bool(resolved.tool_method)


def _is_remote(uri: str) -> bool:
    return "://" in uri and not uri.startswith("file:")
