"""What the API and the worker share. Only `db`, `store` and `core` import SQLAlchemy."""
