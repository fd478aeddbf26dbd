"""The HTTP API. A route parses its request, calls one function, and shapes the answer."""
