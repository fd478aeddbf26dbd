"""What Langflow's components have on `self`, and ours lack."""

from collections.abc import Iterator

from flowpen.formats.langflow.custom_code.usage import Usage

LACKING = frozenset(
    {
        *("aget_flow_by_id_or_name", "alist_flows", "alist_flows_by_flow_folder"),
        *("alist_flows_by_folder_id", "build_results", "get_components", "get_edges"),
        *("get_event_manager", "get_incoming_edge_by_target_param", "get_llm", "get_variable"),
        *("get_variables", "get_vertex_neighbors", "list_flows", "list_key_names", "load_flow"),
        *("resolve_connection", "run_flow", "send_error", "to_frontend_node", "to_toolkit"),
        *("_get_tools", "_store_message", "_stream_message"),
        *("build_llm_model_from_inputs"),
    }
)
"""Methods that reach into Langflow's server or its graph."""

_OF_VERTEX = {"_accumulate_upstream_token_usage", "display_name", "graph", "id", "outputs"}
_OFFERED_ON = {
    "graph": {
        *("conditional_exclusion_sources", "conditionally_excluded_vertices", "context"),
        *("exclude_branch_conditionally", "flow_id", "flow_name", "mark_branch", "run_id"),
        *("session_id", "user_id"),
    },
    "_vertex": _OF_VERTEX,
    "vertex": _OF_VERTEX,
}


def lacking_members(usage: Usage) -> Iterator[str]:
    for owner, member, *rest in sorted(usage.paths):
        if owner == "super" and member in LACKING:
            yield f"super().{member}"
        elif owner != "self" or member in usage.assigned or member in usage.fields:
            continue
        elif member in LACKING:
            yield f"self.{member}"
        elif rest and member in _OFFERED_ON and rest[0] not in _OFFERED_ON[member]:
            yield f"self.{member}.{rest[0]}"
