"""A store's records: read from memory, written through to one SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    id: str


RecordT = TypeVar("RecordT", bound=Record)


class Table(Generic[RecordT]):
    """Records by id, oldest first."""

    def __init__(self, connection: sqlite3.Connection, kind: type[RecordT]) -> None:
        self._connection = connection
        self._kind = kind
        self._name = kind.__name__
        connection.execute(f"CREATE TABLE IF NOT EXISTS {self._name} (id PRIMARY KEY, body)")
        self.load()

    def load(self) -> None:
        rows = self._connection.execute(f"SELECT id, body FROM {self._name} ORDER BY rowid")
        self._records = {id_: self._kind.model_validate_json(body) for id_, body in rows}

    def __getitem__(self, id_: str) -> RecordT:
        return self._records[id_]

    def __contains__(self, id_: str) -> bool:
        return id_ in self._records

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[RecordT]:
        """Iterate over a snapshot, so that the loop may change the table."""
        return iter(list(self._records.values()))

    def get(self, id_: str) -> RecordT | None:
        return self._records.get(id_)

    def newest(self) -> Iterator[RecordT]:
        return reversed(self._records.values())

    def put(self, record: RecordT) -> RecordT:
        self._connection.execute(
            f"INSERT INTO {self._name} VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET body = ?2",
            (record.id, record.model_dump_json()),
        )
        self._records[record.id] = record
        return record

    def change(self, id_: str, **changes: Any) -> RecordT:
        return self.put(self._records[id_].model_copy(update=changes))

    def drop(self, id_: str) -> None:
        if self._records.pop(id_, None):
            self._connection.execute(f"DELETE FROM {self._name} WHERE id = ?", (id_,))


class State:
    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path, check_same_thread=False)
        # No write-ahead log, and freed pages are zeroed: forgotten text leaves the disk at once.
        for pragma in ("auto_vacuum=FULL", "journal_mode=TRUNCATE", "secure_delete=ON"):
            self._connection.execute(f"PRAGMA {pragma}")
        self._tables: list[Table[Any]] = []

    def table(self, kind: type[RecordT]) -> Table[RecordT]:
        self._tables.append(Table(self._connection, kind))
        return self._tables[-1]

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep all of the block's changes or none, on disk and in memory."""
        before = self._connection.total_changes
        try:
            with self._connection:
                yield
        except BaseException:
            if self._connection.total_changes != before:
                for table in self._tables:
                    table.load()
            raise

    def close(self) -> None:
        self._connection.close()
