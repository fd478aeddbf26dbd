"""Runs, forms and passages in Dify's shapes."""

from datetime import datetime
from typing import Any

from flowpen.errors import Problem
from flowpen.flow import InputSpec
from flowpen.pauses import Pause
from flowpen_api.foreign import Served, elapsed_s, seconds
from flowpen_core.ids import now
from flowpen_core.run import SOURCES, Run

_STATUSES = {"queued": "running", "cancelled": "stopped"}
_FIELD_TYPES = {
    "number": "number",
    "integer": "number",
    "boolean": "checkbox",
    "object": "json_object",
    "file": "file",
    "files": "file-list",
}
# Flowpen does not know what a token costs, but clients require these.
_PRICES = {
    f"{side}_{name}": "0"
    for side in ("prompt", "completion")
    for name in ("unit_price", "price_unit", "price")
} | {"total_price": "0", "currency": "USD"}


def run_data(run: Run, steps: int = 0) -> dict[str, Any]:
    outputs = {name: value for name, value in run.outputs.items() if name != SOURCES}
    return {
        "id": run.id,
        "workflow_id": run.flow_id,
        "status": _STATUSES.get(run.status, run.status),
        "outputs": {"answer": run.text, **outputs} if run.text else outputs,
        "error": run.error and str(run.error),
        "elapsed_time": elapsed_s(run),
        "total_tokens": run.usage.total_tokens,
        "total_steps": steps,
        "created_at": seconds(run.created_at),
        "finished_at": run.finished_at and seconds(run.finished_at),
    }


def message_ids(run: Run, *, is_chat: bool) -> dict[str, Any]:
    ids: dict[str, Any] = {"task_id": run.id, "id": run.id, "message_id": run.id}
    ids |= {"conversation_id": run.session_id} if is_chat else {}
    return {**ids, "created_at": seconds(run.created_at)}


def metadata(run: Run) -> dict[str, Any]:
    usage = {
        "prompt_tokens": run.usage.input_tokens,
        "completion_tokens": run.usage.output_tokens,
        "total_tokens": run.usage.total_tokens,
        "latency": elapsed_s(run),
    }
    return {
        "usage": usage | _PRICES,
        "retriever_resources": resources(run.outputs.get(SOURCES, [])),
    }


def resources(hits: list[Any]) -> list[dict[str, Any]]:
    return [
        {
            "position": position,
            "dataset_id": hit["base_id"],
            "dataset_name": hit["base"],
            "document_id": hit["document_id"],
            "document_name": hit["document"],
            "segment_id": hit["id"],
            "score": hit["score"],
            "content": hit["text"],
        }
        for position, hit in enumerate(hits, 1)
    ]


def failure(problem: Problem) -> tuple[int, list[Problem]]:
    """The status and the problems of a message whose run did not succeed."""
    if problem.code in ("internal_error", "worker_lost", "unavailable"):
        return 503 if problem.code == "unavailable" else 500, [problem]
    code = "completion_request_error" if problem.code.startswith("model_") else problem.code
    return 400, [Problem(code, problem.message, problem.node)]


def field_type(spec: InputSpec) -> str:
    return "select" if spec.options else _FIELD_TYPES.get(spec.type, "paragraph")


def form(pause: Pause, due_at: datetime | None) -> dict[str, Any]:
    defaults = {spec.name: spec.default for spec in pause.fields if spec.default is not None}
    return {
        "form_content": pause.message,
        "inputs": list(map(_form_field, pause.fields)),
        "resolved_default_values": {name: str(value) for name, value in defaults.items()},
        "user_actions": [
            {"id": action, "title": title, "button_style": "default"}
            for action, title in pause.actions.items()
        ],
        "expiration_time": seconds(due_at or now()),
    }


def _form_field(spec: InputSpec) -> dict[str, Any]:
    field: dict[str, Any] = {"type": field_type(spec), "output_variable_name": spec.name}
    if spec.type in ("file", "files"):
        endings = [each for each in spec.accepts if each.startswith(".")]
        kinds = [each for each in spec.accepts if each not in endings]
        return field | {
            "allowed_file_types": [*kinds, "custom"] if endings else kinds,
            "allowed_file_extensions": endings,
            "allowed_file_upload_methods": ["local_file", "remote_url"],
            "number_limits": spec.max_length,
        }
    if spec.options:
        field["option_source"] = {"type": "constant", "selector": [], "value": spec.options}
    default = {"type": "constant", "selector": [], "value": spec.default}
    return field | {"default": None if spec.default is None else default}


def request_for_input(served: Served, run: Run, due_at: datetime | None) -> dict[str, Any]:
    """Its token names one pause of one run, and is of use only with the key that reaches that."""
    assert run.pause
    shown, token = form(run.pause, due_at), f"{run.id}.{run.resumes}"
    node = served.nodes.get(run.pause.node)
    return shown | {
        "actions": shown["user_actions"],
        "form_id": token,
        "form_token": token,
        "node_id": run.pause.node,
        "node_title": node.title if node else run.pause.node,
        "display_in_ui": True,
    }


def paused_data(run: Run, request: dict[str, Any], steps: int = 0) -> dict[str, Any]:
    waiting = {"paused_nodes": [request["node_id"]], "reasons": [request]}
    return run_data(run, steps) | waiting | {"workflow_run_id": run.id}
