"""An ordinary SQLite connection, with a crash point on each side of every commit."""

import sqlite3
from collections.abc import Callable, Iterator
from typing import Any, Literal, Self

from mqlearn.lab._tester.process import Process
from mqlearn.lab._tester.words import Words

_WRITES = ("INSERT", "UPDATE", "DELETE", "REPLACE")


class Disk:
    """What has been committed. A process works on a copy, and leaves its commits here."""

    def __init__(self, schema: str) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        try:
            self._db.executescript(schema)
        except (sqlite3.Error, TypeError) as error:
            self._db.close()
            raise ValueError(f"schema must be SQL that SQLite accepts: {error}") from None

    def open(self, process: Process, words: Words) -> "Database":
        db = Database(process, words)
        self._db.backup(db)
        return db

    def keep_commits_of(self, db: "Database") -> None:
        sqlite3.Connection.rollback(db)
        db.backup(self._db)
        sqlite3.Connection.close(db)

    def contents(self) -> dict[str, Any]:
        """Return all that is stored, by place, such as "the table orders"."""
        found = {}
        for (name,) in self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            quoted = name.replace('"', '""')
            found[f"the table {name}"] = self._db.execute(f'SELECT * FROM "{quoted}"').fetchall()
        return found

    def close(self) -> None:
        self._db.close()


class Database(sqlite3.Connection):
    """sqlite3's shortcuts call its C code directly, so each is routed through `_Cursor` here."""

    def __init__(self, process: Process, words: Words) -> None:
        super().__init__(":memory:", check_same_thread=False)
        self.process, self.words = process, words

    def cursor(self, factory: Any = None) -> Any:
        self.process.require_alive()
        return super().cursor(_Cursor)

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        return self.cursor().executemany(sql, parameters)

    def executescript(self, script: str, /) -> Any:
        return self.cursor().executescript(script)

    def commit(self) -> None:
        self.process.require_alive()
        if self.in_transaction:
            self.execute("COMMIT")

    def rollback(self) -> None:
        self.process.require_alive()
        if self.in_transaction:
            self.execute("ROLLBACK")

    def close(self) -> None:
        self.rollback()  # it stays open for the process's next call

    def __exit__(self, kind: object, *_: object) -> Literal[False]:
        if kind is None:
            self.commit()
        elif self.process.alive:
            self.rollback()
        return False


class _Cursor(sqlite3.Cursor):
    connection: Database

    def execute(self, sql: str, parameters: Any = (), /) -> Self:
        return self._run(super().execute, sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Self:
        return self._run(super().executemany, sql, list(parameters))

    def executescript(self, script: str, /) -> Self:
        db = self.connection
        db.commit()
        level, db.isolation_level = db.isolation_level, None
        for statement in _statements(script):
            self.execute(statement)
        db.isolation_level = level
        return self

    def _run(self, run: Callable[[str, Any], object], sql: str, parameters: Any) -> Self:
        db = self.connection
        with db.process.lock:
            db.process.require_alive()
            verb = sql.lstrip().upper()
            if db.in_transaction:
                commits = verb.startswith(("COMMIT", "END"))
            else:
                commits = db.isolation_level is None and verb.startswith(_WRITES)
            if commits:
                db.process.point("before the SQLite commit")
            line = db.words.statement(sql, parameters)
            try:
                run(sql, parameters)
            except sqlite3.Error as error:
                db.process.tell(f"{line} -> {type(error).__name__}")
                raise
            db.process.tell(line + (" -> no row changed" if self.rowcount == 0 else ""))
            if commits:
                db.process.point("after the SQLite commit")
        return self


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for piece in script.split(";"):
        statement += piece + ";"
        if sqlite3.complete_statement(statement):
            if statement.strip("; \t\n"):
                yield statement
            statement = ""
    if statement:
        yield statement
