"""The built-in components, one to a module. The name of the module is the name in flows."""
