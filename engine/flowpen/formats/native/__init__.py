"""Flowpen's own format: the flow model, written short enough to type."""

from flowpen.formats.native.lowering import NativeSource

__all__ = ["NativeSource"]
