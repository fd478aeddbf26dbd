"""The classes that custom components derive from.

An input is read as an attribute, so a public name here would hide an input of that name. Add only
those that Langflow's classes have.
"""

import copy
from pathlib import Path
from typing import Any, Self

from flowpen.compat import memory
from flowpen.compat.content import Source
from flowpen.compat.data import Data
from flowpen.compat.form import UNDEFINED, Input, Output
from flowpen.compat.message import MESSAGE_SENDER_AI, MESSAGE_SENDER_NAME_AI, Message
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

    def to_data(self, data: Any) -> list[Data]:
        items = data if isinstance(data, list | tuple) else [data]
        return [Data(text=item) if isinstance(item, str) else Data(data=item) for item in items]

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


class Component(CustomComponent):
    inputs: list[Input] = []
    outputs: list[Output] = []

    def __init__(self, **settings: Any) -> None:
        """Names that start with "_" are settings. The others are the values of inputs."""
        self.inputs = [_own_copy(each) for each in type(self).inputs]
        self.outputs = [copy.copy(each) for each in type(self).outputs]
        self._inputs = {each.name: each for each in self.inputs}
        self._outputs_map = {each.name: each for each in self.outputs}
        self._attributes: dict[str, Any] = {}
        self._parameters: dict[str, Any] = {}
        self._current_output = ""
        self._id = type(self).__name__
        super().__init__(**{name: each for name, each in settings.items() if name[0] == "_"})
        self.set(**{name: each for name, each in settings.items() if name[0] != "_"})

    def __getattr__(self, name: str) -> Any:
        own = self.__dict__
        if name in own.get("_attributes", ()):
            return own["_attributes"][name]
        if name in own.get("_inputs", ()):
            return own["_inputs"][name].value
        if name in own.get("_outputs_map", ()):
            return own["_outputs_map"][name]
        raise AttributeError(f"{type(self).__name__} has no input or attribute '{name}'")

    def set(self, **values: Any) -> Self:
        for name, value in values.items():
            if name not in self._inputs:
                self._inputs[name] = Input(name=name)
                self.inputs.append(self._inputs[name])
            self._inputs[name].value = self._parameters[name] = self._attributes[name] = value
        return self

    def set_attributes(self, params: dict[str, Any]) -> None:
        """Give the inputs their values, converted, and the defaults to those that have none."""
        for name, value in params.items():
            if name in ("status", "inputs", "outputs", "cache"):
                raise ValueError(f"an input cannot be called '{name}', which components use")
            if field := self._inputs.get(name):
                field.value = value
                value = field.value
            self._attributes[name] = value
        for name, field in self._inputs.items():
            self._attributes.setdefault(name, field.value_when_unset())

    def map_inputs(self, inputs: list[Input]) -> None:
        self._inputs.update({each.name: _own_copy(each) for each in inputs})

    def get_input(self, name: str) -> Input:
        return self._inputs[name]

    def get_output(self, name: str) -> Output:
        return self._outputs_map[name]

    def list_inputs(self) -> list[str]:
        return [each.name for each in self.inputs]

    def list_outputs(self) -> list[str]:
        return list(self._outputs_map)

    def get_id(self) -> str:
        return self._id

    async def resolve_output(self, output_name: str) -> Any:
        output = self._outputs_map[output_name]
        if output.value is UNDEFINED or not output.cache:
            output.value = await self._vertex.call(getattr(self, str(output.method)))
        return output.value

    @property
    def ctx(self) -> dict[str, Any]:
        return self.graph.context

    def update_ctx(self, value_dict: dict[str, Any]) -> None:
        self.ctx.update(value_dict)

    def add_to_ctx(self, key: str, value: Any, *, overwrite: bool = False) -> None:
        if key in self.ctx and not overwrite:
            raise ValueError(f"the context already has '{key}': pass overwrite=True to replace it")
        self.ctx[key] = value

    def get_base_args(self) -> dict[str, Any]:
        """What another component needs in order to work for this one."""
        return {"_vertex": self._vertex}

    async def send_message(self, message: Message, id_: Any = None, **options: Any) -> Message:
        message.session_id = message.session_id or self.graph.session_id
        message.sender = message.sender or MESSAGE_SENDER_AI
        message.sender_name = message.sender_name or MESSAGE_SENDER_NAME_AI
        await memory.astore_message(message)
        self.status = message
        return message

    def is_connected_to_chat_input(self) -> bool:
        return self._has_neighbour("ChatInput")

    def is_connected_to_chat_output(self) -> bool:
        return self._has_neighbour("ChatOutput")

    def _has_neighbour(self, kind: str) -> bool:
        edges = self._vertex.context.job.flow.graph.edges
        pairs = [pair for edge in edges if self._id in (pair := {edge.source, edge.target})]
        return any(kind in other for pair in pairs for other in pair - {self._id})

    def _build_source(self, id_: Any, display_name: Any, source: Any) -> Source:
        return Source(id=id_, display_name=display_name, source=source and str(source))

    def _pre_run_setup(self) -> None:
        pass

    def update_outputs(self, frontend_node: Any, field_name: str, field_value: Any) -> Any:
        return frontend_node


class LCToolComponent(Component):
    outputs = [
        Output(name="api_run_model", display_name="JSON", method="run_model"),
        Output(name="api_build_tool", display_name="Tool", method="build_tool", types=["Tool"]),
    ]


class TextComponent(Component):
    pass


class ChatComponent(Component):
    def get_properties_from_source_component(self) -> tuple[None, None, None, None]:
        """The icon and names that Langflow's playground shows beside a message."""
        return None, None, None, None


def _own_copy(field: Input) -> Input:
    duplicate = copy.copy(field)
    if not isinstance(field.value, str | int | float):
        duplicate.__dict__["value"] = copy.deepcopy(field.value)
    return duplicate
