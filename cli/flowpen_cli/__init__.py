"""The `flowpen` command. It wires the API and the worker together."""
