"""The sandbox's side of knowledge bases: what it asks of them, and how it prepares a document."""
