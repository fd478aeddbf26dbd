"""Runs a flow. This package is imported only inside a sandbox."""

from flowpen.scheduler.run import execute
from flowpen.scheduler.warm_up import warm_up

__all__ = ["execute", "warm_up"]
