"""Runs Dify's tool plugins, in the sandbox. A plugin's environment holds these three things."""

SOURCE = "plugin"
"""The folder with its own files."""
PYTHON = "python"
"""The virtual environment with its requirements."""
DECLARATION = "declaration.json"
