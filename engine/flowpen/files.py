"""A file as it travels between nodes, tools and models."""

from msgspec import Struct


class File(Struct, frozen=True, omit_defaults=True, tag="file"):
    """Its bytes are in `data`, or in the tenant's file store under `id`, or at `url`."""

    name: str = ""
    media_type: str = "application/octet-stream"
    data: bytes | None = None
    id: str = ""
    url: str = ""

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")
