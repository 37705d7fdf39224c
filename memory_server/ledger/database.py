"""Connections, transactions and migrations."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import URL, Connection, Executable, Row, create_engine, event, inspect, text

from memory_server.errors import SetupError

MIGRATIONS = Path(__file__).parent / "migrations"


class Database:
    def __init__(self, data_dir: Path) -> None:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = data_dir / "ledger.sqlite"
        self.path.touch(mode=0o600)
        self.engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            connect_args={"timeout": 60},
            pool_size=8,
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        event.listen(self.engine, "connect", _configure_sqlite)
        self._writer = threading.Lock()
        self._migrate()

    def read(
        self, statement: Executable, values: Mapping[str, Any] | None = None
    ) -> Sequence[Row[*tuple[Any, ...]]]:
        with self.engine.connect() as connection:
            return connection.execute(statement, values).all()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One writer at a time; durable once the block ends. Not re-entrant."""
        with self._writer, self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        known = sorted(path.name[:4] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
        with self.write() as connection:
            current = None
            if inspect(connection).has_table("alembic_version"):
                current = connection.scalar(text("SELECT version_num FROM alembic_version"))
            if current == known[-1]:
                return
            if current is not None and current not in known:
                raise SetupError(f"{self.path} was written by a newer Memdock; upgrade to open it")

            from alembic import command  # slow to import, and seldom needed
            from alembic.config import Config

            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
