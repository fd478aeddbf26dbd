"""What all routes share in reading requests and writing answers."""

from typing import Annotated, Any

import msgspec
from pydantic import BaseModel, ConfigDict, StringConstraints, model_validator
from starlette.responses import Response

Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=255, pattern=r"^\P{Cc}*$"),
]
OptionalName = Annotated[str, StringConstraints(max_length=255, pattern=r"^\P{Cc}*$")]


class Body(BaseModel):
    """A misspelt field is refused, never ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _is_storable(cls, body: Any) -> Any:
        # Python's JSON parser lets through half of a surrogate pair, which nothing can store.
        try:
            msgspec.json.encode(body)
        except (UnicodeError, RecursionError) as error:
            raise ValueError(f"the body is not valid JSON: {error}") from None
        return body

    def given(self) -> dict[str, Any]:
        """The fields of a PATCH that are to change."""
        return self.model_dump(exclude_none=True)


class Json(Response):
    """Returned by routes themselves, which spares FastAPI's much slower encoding."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)
