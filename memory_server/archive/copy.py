"""Copying a whole ledger into an empty database of either kind."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Table, delete, func, insert, select

from memory_server.errors import SetupError
from memory_server.ledger import Database
from memory_server.ledger.tables import whole_schema

_PAGE = 2000
_USERS_DATA = ("audiences", "api_keys", "documents", "agents", "tenants", "nodes")


def copy_ledger(source: Database, target: Database) -> dict[str, int]:
    """Copy every table and compare it with the original; nothing is kept unless all agree.
    Returns the number of rows of each."""
    schema, counts = whole_schema(), {}
    with source.snapshot() as old, target.write() as new:
        if any(new.execute(select(schema.tables[name]).limit(1)).first() for name in _USERS_DATA):
            raise SetupError("The target already holds Memdock data; give an empty one")
        for table in schema.sorted_tables:
            new.execute(delete(table))  # such as the cursors of a server that merely started
            names = [column.name for column in table.c]
            for page in _pages(old, table):
                new.execute(insert(table), [dict(zip(names, row, strict=True)) for row in page])
            count, digest = _fingerprint(old, table)
            if _fingerprint(new, table) != (count, digest):
                raise SetupError(f"The copy of the table {table.name} differs; nothing was kept")
            if target.shared:
                _continue_numbering(old, new, table)
            counts[table.name] = count
        if target.shared:
            new.exec_driver_sql("ANALYZE")
    return counts


def _pages(connection: Connection, table: Table) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    return connection.execute(select(table).execution_options(yield_per=_PAGE)).partitions()


def _fingerprint(connection: Connection, table: Table) -> tuple[int, int]:
    """The number of rows and a sum of their hashes, which no sort order changes."""
    count = digest = 0
    for page in _pages(connection, table):
        count += len(page)
        digest += sum(int.from_bytes(hashlib.sha256(repr(row).encode()).digest()) for row in page)
    return count, digest


def _continue_numbering(sqlite: Connection, postgres: Connection, table: Table) -> None:
    """SQLite also remembers the numbers of purged rows, which are not to be used again."""
    if (column := table.autoincrement_column) is not None:
        remembered = "SELECT seq FROM sqlite_sequence WHERE name = ?"
        last = sqlite.exec_driver_sql(remembered, (table.name,)).scalar()
        if last := last or sqlite.scalar(select(func.max(column))):
            sequence = func.pg_get_serial_sequence(table.name, column.name)
            postgres.execute(select(func.setval(sequence, last)))
