"""The database: its tables, its migrations, and how work reaches it."""
