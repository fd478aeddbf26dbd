"""Index the terms of chunks"""

from alembic import op

revision = "0002"
down_revision = "0001"

_STATEMENTS = {
    # Only which chunk has which term is kept. A chunk is never updated.
    "sqlite": [
        """CREATE VIRTUAL TABLE chunk_terms USING fts5(
            terms, content=chunks, content_rowid=id, tokenize=ascii, detail=none, columnsize=0
        )""",
        """CREATE TRIGGER chunk_terms_insert AFTER INSERT ON chunks BEGIN
            INSERT INTO chunk_terms (rowid, terms) VALUES (new.id, new.terms);
        END""",
        """CREATE TRIGGER chunk_terms_delete AFTER DELETE ON chunks BEGIN
            INSERT INTO chunk_terms (chunk_terms, rowid, terms)
            VALUES ('delete', old.id, old.terms);
        END""",
    ],
    # Each term of a query reads the whole pending list, so that is kept short.
    "postgresql": [
        """CREATE INDEX chunk_terms ON chunks USING gin (string_to_array(terms, ' '))
            WITH (gin_pending_list_limit = 256)"""
    ],
}


def upgrade() -> None:
    for statement in _STATEMENTS[op.get_bind().dialect.name]:
        op.execute(statement)
