"""Queries on a tenant's own databases. The drivers run in the sandbox, through its relay."""
