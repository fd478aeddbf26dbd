"""What the engine asks of its sandbox when it starts a program that must not see into the run."""

from collections.abc import Callable


def _unconfined(folder: str) -> None:
    """Outside a sandbox, as in tests."""


shut_in: Callable[[str], None] = _unconfined
"""Call it between fork and exec. The program can then use only this folder of the run's, and cannot
inspect the run's other processes. The guest supplies it."""
