"""What an operator can watch: metrics, logs and traces."""

from typing import Protocol


class Sandboxes(Protocol):
    """What the metrics show of a worker's pool."""

    starts: int

    def __len__(self) -> int: ...
