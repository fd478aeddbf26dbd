"""What is stored, one noun to a module. Each query is bound to its tenant."""
