"""Calls to model providers, on their makers' SDKs. `access.ModelAccess` is the way in."""
