"""One connection of each dialect. All here blocks, and so runs in a thread."""

import ssl
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from flowpen.databases.statements import Statement, Value, verb_of

QUERIES = ("select", "with", "values", "table")


class Login(NamedTuple):
    host: str
    port: int
    database: str
    user: str
    password: str
    tls: ssl.SSLContext | None
    """With none, TLS is used if the server has it, and its certificate is not checked."""
    timeout_s: float


class Rows(NamedTuple):
    columns: list[str]
    rows: Sequence[Sequence[Any]]


class Refused(Exception):
    """The server would not run a statement. The connection can still be used."""


class Connection(ABC):
    port: int

    @abstractmethod
    def __init__(self, login: Login) -> None: ...

    @abstractmethod
    def run(self, statement: Statement, limit: int, *, writes: bool) -> Rows:
        """Run it in a transaction of its own, and fetch no more than `limit` rows of a query."""

    @abstractmethod
    def close(self) -> None: ...


class Postgres(Connection):
    port = 5432

    def __init__(self, login: Login) -> None:
        from pg8000.native import Connection

        self._db = Connection(
            login.user,
            host=login.host,
            port=login.port,
            database=login.database or None,
            password=login.password,
            ssl_context=login.tls,
            timeout=login.timeout_s + 5,
            application_name="flowpen",
        )
        self._settings = (
            f"SET LOCAL statement_timeout = {int(login.timeout_s * 1000) or 1}; "
            "SET LOCAL standard_conforming_strings = on"
        )

    def run(self, statement: Statement, limit: int, *, writes: bool) -> Rows:
        from pg8000.native import DatabaseError

        values: list[Any] = []
        pieces = []
        for piece in statement:
            if isinstance(piece, Value):
                values.append(piece.value)
            pieces.append(piece if isinstance(piece, str) else f"${len(values)}")
        # The extended protocol takes one statement, so nothing can follow an early COMMIT.
        sql, execute = "".join(pieces), self._db.execute_unnamed
        try:
            self._db.run(f"BEGIN {'' if writes else 'READ ONLY'}; {self._settings}")
            if not writes and verb_of(statement) in QUERIES:
                execute(f"DECLARE answer NO SCROLL CURSOR FOR {sql}", values)
                result = execute(f"FETCH {limit} FROM answer")
            else:
                result = execute(sql, values)
            self._db.run("COMMIT" if writes else "ROLLBACK")
        except DatabaseError as error:
            self._db.run("ROLLBACK")
            raise Refused(cause_of(error)) from None
        columns = [column["name"] for column in result.columns or ()]
        return Rows(columns, (result.rows or [])[:limit])

    def close(self) -> None:
        with suppress(Exception):
            self._db.close()


class MySql(Connection):
    port = 3306

    def __init__(self, login: Login) -> None:
        import pymysql

        self._db = pymysql.connect(
            host=login.host,
            port=login.port,
            database=login.database or None,
            user=login.user,
            password=login.password.encode(),
            ssl=login.tls,
            charset="utf8mb4",
            connect_timeout=login.timeout_s,
            read_timeout=login.timeout_s,
            write_timeout=login.timeout_s,
            cursorclass=pymysql.cursors.SSCursor,
        )

    def run(self, statement: Statement, limit: int, *, writes: bool) -> Rows:
        import pymysql

        try:
            with self._db.cursor() as cursor:
                if any(isinstance(piece, Value) for piece in statement):
                    # The server must see quotes end where we saw them end.
                    cursor.execute("SET sql_mode = REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '')")
                cursor.execute(f"SET sql_select_limit = {'DEFAULT' if writes else limit}")
                cursor.execute(f"START TRANSACTION {'READ WRITE' if writes else 'READ ONLY'}")
                cursor.execute("".join(self._written(cursor, piece) for piece in statement))
                columns = [column[0] for column in cursor.description or ()]
                rows = cursor.fetchmany(limit)
            (self._db.commit if writes else self._db.rollback)()
        except pymysql.DatabaseError as error:
            if not self._db.open:
                raise
            self._db.rollback()
            raise Refused(cause_of(error)) from None
        return Rows(columns, rows)

    @staticmethod
    def _written(cursor: Any, piece: str | Value) -> str:
        return piece if isinstance(piece, str) else str(cursor.mogrify("%s", [piece.value]))

    def close(self) -> None:
        with suppress(Exception):
            self._db.close()


CONNECTIONS: dict[str, type[Connection]] = {"postgresql": Postgres, "mysql": MySql}


def cause_of(error: BaseException) -> str:
    """pg8000 hides the socket's own error, which says why the guard refused."""
    match error.args:
        case [{"M": str(message)}] | [int(), str(message)]:
            return message
    return cause_of(error.__cause__) if error.__cause__ else str(error) or type(error).__name__
