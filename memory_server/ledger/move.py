"""Copying a SQLite ledger into an empty PostgreSQL database."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Table, func, insert, select

from memory_server.errors import SetupError
from memory_server.ledger.database import Database
from memory_server.ledger.tables import whole_schema

_PAGE = 2000


def copy_ledger(source: Database, target: Database, report: Callable[[str, int], None]) -> None:
    """Copy every table and compare it with the original. Nothing is kept unless all agree."""
    tables = whole_schema().sorted_tables
    with source.write() as old, target.write() as new:
        if any(new.execute(select(table).limit(1)).first() for table in tables):
            raise SetupError("The target database already holds Memdock data; give an empty one")
        for table in tables:
            names = [column.name for column in table.c]
            for page in _pages(old, table):
                new.execute(insert(table), [dict(zip(names, row, strict=True)) for row in page])
            count, digest = _fingerprint(old, table)
            if _fingerprint(new, table) != (count, digest):
                raise SetupError(f"The copy of the table {table.name} differs; nothing was moved")
            _continue_numbering(old, new, table)
            report(table.name, count)
        new.exec_driver_sql("ANALYZE")


def _pages(connection: Connection, table: Table) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    return connection.execute(select(table).execution_options(yield_per=_PAGE)).partitions()


def _fingerprint(connection: Connection, table: Table) -> tuple[int, int]:
    """The number of rows and a sum of their hashes, which no sort order changes."""
    count = digest = 0
    for page in _pages(connection, table):
        count += len(page)
        digest += sum(int.from_bytes(hashlib.sha256(repr(row).encode()).digest()) for row in page)
    return count, digest


def _continue_numbering(old: Connection, new: Connection, table: Table) -> None:
    """SQLite also remembers the numbers of purged rows, which are never to be used again."""
    if (column := table.autoincrement_column) is not None:
        remembered = "SELECT seq FROM sqlite_sequence WHERE name = ?"
        last = old.exec_driver_sql(remembered, (table.name,)).scalar()
        if last := last or old.scalar(select(func.max(column))):
            new.execute(
                select(func.setval(func.pg_get_serial_sequence(table.name, column.name), last))
            )
