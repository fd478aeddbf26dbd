"""Base classes that give little more than their outputs."""

import importlib
from typing import Any

from flowpen.compat.component import Component
from flowpen.compat.custom_component import CustomComponent
from flowpen.compat.form import Output
from flowpen.compat.vertex import current_vertex


class LCChainComponent(Component):
    outputs = [Output(name="text", display_name="Text", method="invoke_chain")]


class LCChatMemoryComponent(Component):
    outputs = [Output(name="memory", display_name="Memory", method="build_message_history")]

    def build_base_memory(self) -> Any:
        memory = importlib.import_module("langchain_classic.memory")
        return memory.ConversationBufferMemory(chat_memory=self.build_message_history())


class BaseMemoryComponent(CustomComponent):
    display_name = "Chat Memory"


class CacheMiss:
    def __bool__(self) -> bool:
        return False


CACHE_MISS = CacheMiss()


class _Cache(dict[Any, Any]):
    def get(self, key: Any, lock: Any = None) -> Any:
        return super().get(key, CACHE_MISS)

    def set(self, key: Any, value: Any, lock: Any = None) -> None:
        self[key] = value

    def delete(self, key: Any, lock: Any = None) -> None:
        self.pop(key, None)

    def contains(self, key: Any) -> bool:
        return key in self


def get_shared_component_cache_service() -> _Cache:
    """It lasts for one run, as a run finds nothing of an earlier one."""
    kept = current_vertex.get().context.lifetime.cache
    cache: _Cache = kept.setdefault("components' cache", _Cache())
    return cache


class ComponentWithCache(Component):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._shared_component_cache = get_shared_component_cache_service()
