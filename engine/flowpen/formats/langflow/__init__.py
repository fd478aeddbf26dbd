"""Langflow's exports, from 1.0 on."""

from flowpen.formats.langflow.source import LangflowSource

__all__ = ["LangflowSource"]
