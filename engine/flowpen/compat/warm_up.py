"""Loads the SDK ahead of need, with no tenant data, so that forks start quickly."""

from flowpen.compat import modules, runner  # noqa: F401


def warm_up() -> None:
    modules.load_light_names()
