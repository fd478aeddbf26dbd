"""The commonly used methods of a pydantic model, without the time that pydantic takes to load."""

import builtins
import copy
import inspect
from collections.abc import Collection, Iterator, Mapping
from typing import Any, ClassVar, Self

import orjson

from flowpen.compat.encoding import pydantic_encoder, to_json


class Model:
    """Its fields are its annotated attributes. Their types are not checked."""

    model_fields: ClassVar[builtins.dict[str, Any]] = {}
    """By name, each field's default."""
    _mutable_defaults: ClassVar[builtins.dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        names = [
            name
            for base in reversed(cls.__mro__)
            for name, annotation in inspect.get_annotations(base).items()
            if not name.startswith("_") and "ClassVar" not in str(annotation)
        ]
        cls.model_fields = {name: getattr(cls, name, None) for name in names}
        cls._mutable_defaults = {
            name: default
            for name, default in cls.model_fields.items()
            if isinstance(default, list | dict | Model)
        }

    def __init__(self, /, **values: Any) -> None:
        own = self.__dict__
        for name, default in self._mutable_defaults.items():
            if name not in values:
                own[name] = _fresh(default)
        own.update(values)

    @classmethod
    def model_validate(cls, value: Any) -> Self:
        return value if isinstance(value, cls) else cls(**value)

    @classmethod
    def model_validate_json(cls, text: str | bytes) -> Self:
        return cls(**orjson.loads(text))

    def model_dump(
        self,
        *,
        mode: str = "python",
        include: Collection[str] | None = None,
        exclude: Collection[str] | None = None,
        exclude_none: bool = False,
        by_alias: bool = False,
    ) -> builtins.dict[str, Any]:
        fields = {
            name: value
            for name, value in self._dumped_fields(mode, by_alias).items()
            if (include is None or name in include)
            and name not in (exclude or ())
            and not (exclude_none and value is None)
        }
        dumped: builtins.dict[str, Any] = (pydantic_encoder if mode == "json" else _dumped)(fields)
        return dumped

    def _dumped_fields(self, mode: str, by_alias: bool) -> Mapping[str, Any]:
        return dict(iter(self))

    def model_dump_json(self, *, indent: int | None = None, **options: Any) -> str:
        return to_json(self.model_dump(mode="json", **options), indent)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        duplicate = copy.deepcopy(self) if deep else copy.copy(self)
        duplicate.__dict__.update(update or {})
        return duplicate

    def __copy__(self) -> Self:
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(self.__dict__)
        return duplicate

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return ((name, getattr(self, name, None)) for name in self.model_fields)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and list(self) == list(other)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self)
        return f"{type(self).__name__}({fields})"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        """Lets a component's own pydantic models have fields of this type."""
        from pydantic_core import core_schema

        dump = core_schema.plain_serializer_function_ser_schema(cls.model_dump)
        return core_schema.no_info_plain_validator_function(cls.model_validate, serialization=dump)

    # Pydantic 1's names.
    def json(self, **options: Any) -> str:
        return self.model_dump_json(**options)

    def copy(self, **options: Any) -> Self:
        return self.model_copy(**options)

    def dict(self, **options: Any) -> builtins.dict[str, Any]:
        return self.model_dump(**options)


def _fresh(default: Any) -> Any:
    """A default is flat, or a model that has its own defaults."""
    return type(default)() if isinstance(default, Model) else default.copy()


def _dumped(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _dumped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_dumped(item) for item in value]
    return value.model_dump() if hasattr(type(value), "model_dump") else value
