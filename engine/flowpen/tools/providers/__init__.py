"""The kinds of tool provider. Each is the one `Provider` in the module of its name.

The services load these classes to check settings, so a module imports heavy libraries only inside
the methods that run in a sandbox.
"""
