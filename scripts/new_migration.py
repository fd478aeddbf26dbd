"""Drafts the migration from the last one to today's tables: new_migration.py "Add the thing"."""

import re
import sys
from pathlib import Path

from alembic import command
from sqlalchemy import create_engine

from flowpen_core.db import migrate

with create_engine("sqlite://").begin() as connection:
    config = migrate.alembic_config(connection)
    command.upgrade(config, "head")
    versions = Path(migrate.__file__).with_name("migrations") / "versions"
    number = f"{len(list(versions.glob('[0-9]*.py'))) + 1:04}"
    command.revision(config, sys.argv[1], autogenerate=True, rev_id=number)

(draft,) = versions.glob(f"{number}_*.py")
lines = [line for line in draft.read_text().splitlines(keepends=True) if "# ###" not in line]
# A migration must not change when the tables do, so it names none of our types.
text = "".join(lines).replace("flowpen_core.db.column_types.Moment", "sa.DateTime")
text = re.sub(r"sa\.Text\(\)\.with_variant\(.*?, .postgresql.\)", "TEXT", text)
text = re.sub(
    r"flowpen_core\.db\.column_types\._Floats\(.*?\), (?=.postgresql)", "sa.ARRAY(sa.REAL), ", text
)
definition = 'TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")\n\n\n'
draft.write_text(text.replace("def upgrade", definition * ("TEXT" in text) + "def upgrade"))
