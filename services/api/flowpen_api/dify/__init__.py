"""Dify's service API, apart from its routes: what its clients send, and what they read."""
