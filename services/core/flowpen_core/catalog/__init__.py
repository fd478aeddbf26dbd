"""The catalog: the built-in components, and those that the operator adds."""
