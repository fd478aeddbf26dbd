"""The routes, one noun to a module."""
