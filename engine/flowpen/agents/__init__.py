"""The one agent loop, and the two ways in which a model can ask it for tools."""
