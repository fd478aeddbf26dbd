"""What all components have, whichever style they are written in.

An input is read as an attribute, so a public name here would hide an input of that name. Add only
those that Langflow's classes have.
"""

from pathlib import Path
from typing import Any

from flowpen.compat.data import Data, data_of
from flowpen.compat.message import Message
from flowpen.compat.vertex import Graph, Vertex


class CustomComponent:
    """The style from before Langflow 1.0: `build` gets the inputs and returns the one output."""

    name: str | None = None
    display_name: str | None = None
    description: str | None = None
    icon: str | None = None
    tracing_service = _tracing_service = _event_manager = _user_id = None

    _id: str
    _vertex: Vertex

    def __init__(self, **settings: Any) -> None:
        self.status: Any = None
        self.repr_value: Any = ""
        self.field_config: dict[str, Any] = {}
        self.cache: dict[str, Any] = {}
        self._logs: list[Any] = []
        self._results: dict[str, Any] = {}
        self.__dict__.update(settings)

    @property
    def graph(self) -> Graph:
        return self._vertex.graph

    @property
    def flow_id(self) -> str:
        return self.graph.flow_id

    @property
    def flow_name(self) -> str | None:
        return self.graph.flow_name

    @property
    def user_id(self) -> str | None:
        return self.graph.user_id

    @property
    def trace_name(self) -> str:
        return f"{self.display_name} ({self._id})"

    def get_vertex(self) -> Vertex:
        return self._vertex

    def log(self, message: object, name: str | None = None) -> None:
        text = message.text if isinstance(message, Message) else message
        self._vertex.log(f"{name}: {text}" if name else str(text))

    def stop(self, output_name: str | None = None) -> None:
        self._vertex.stopped.add(output_name or self._only_output())

    def start(self, output_name: str | None = None) -> None:
        self._vertex.stopped.discard(output_name or self._only_output())

    def _only_output(self) -> str:
        if len(self._vertex.outputs) != 1 or len(getattr(self, "outputs", ())) > 1:
            raise ValueError("the component has several outputs: name the one to stop or start")
        return str(self._vertex.outputs[0]["name"])

    @staticmethod
    def resolve_path(path: str) -> str:
        given = Path(path)
        return path and str(given if given.is_absolute() else given.expanduser().resolve())

    def get_full_path(self, path: str) -> str:
        """A file input already holds the path of the run's own copy."""
        return path

    def to_data(self, data: Any, keys: Any = None, silent_errors: bool = False) -> list[Data]:
        items = data if isinstance(data, list | tuple) else [data]
        return [data_of(item, keys or (), silent_errors) for item in items]

    def create_references_from_data(self, data: list[Data], include_data: bool = False) -> str:
        details = [f" Data: {each.data}" if include_data else "" for each in data]
        lines = (
            f"- Text: {each.get_text()}{more}\n" for each, more in zip(data, details, strict=True)
        )
        return "---\n" + "".join(lines) if data else ""

    def get_langchain_callbacks(self) -> list[Any]:
        return []

    def get_project_name(self) -> str:
        return "Flowpen"

    def build(self, *arguments: Any, **values: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no build method")

    def build_config(self) -> dict[str, Any]:
        return self.field_config

    def update_build_config(
        self, build_config: Any, field_value: Any, field_name: str | None = None
    ) -> Any:
        build_config[field_name]["value"] = field_value
        return build_config

    async def update_frontend_node(self, new_frontend_node: Any, current_frontend_node: Any) -> Any:
        # Only an editor's errand gets here, so runs need not load this.
        from flowpen.formats.langflow.forms import carry_over

        return carry_over(new_frontend_node, current_frontend_node)
