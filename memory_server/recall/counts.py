"""Noting how often each memory is recalled, and for which sessions, with no wait for a disk."""

import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

from sqlalchemy import Connection, Double, Text, bindparam, insert, select, update

from memory_server.core.errors import Unavailable
from memory_server.core.records import Memory
from memory_server.ledger import Database
from memory_server.ledger.tables.memories import memories, servings

FLUSH_SECONDS = 5

_COUNT = (
    update(memories)
    .where(memories.c.row == bindparam("target"))
    .values(
        recall_count=memories.c.recall_count + bindparam("times"), last_recalled_at=bindparam("at")
    )
)
_SERVED_AGAIN = (
    update(servings)
    .filter_by(memory_row=bindparam("target"), session_id=bindparam("session"))
    .filter_by(asked_in=bindparam("namespace"))
    .values(last_at=bindparam("last"))
)
_SERVED_FIRST = insert(servings).from_select(
    list(servings.c),
    select(
        memories.c.row,
        bindparam("session", type_=Text),
        bindparam("namespace", type_=Text),
        bindparam("first", type_=Double),
        bindparam("last", type_=Double),
    ).where(memories.c.row == bindparam("target")),  # unless it was purged meanwhile
)


class RecallCounts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._pending: dict[int, tuple[int, float]] = {}
        self._served: dict[int, dict[tuple[str, str], tuple[float, float]]] = {}
        self._lock = threading.Lock()
        self._scheduled = False

    def note(
        self, rows: Collection[int], namespace: str, session_id: str | None, shown: Iterable[int]
    ) -> None:
        """Note a recall. Rows that were only `shown`, as in a profile, do not count as recalled."""
        now = time.time()
        with self._lock:
            for row in rows:
                self._pending[row] = (self._pending.get(row, (0, 0))[0] + 1, now)
            for row in (*rows, *shown):
                sessions, session = self._served.setdefault(row, {}), (namespace, session_id or "")
                sessions[session] = (sessions.get(session, (now, now))[0], now)
            if self._served and not self._scheduled:
                self._scheduled = True
                timer = threading.Timer(FLUSH_SECONDS, self._on_timer)
                timer.daemon = True
                timer.start()

    def add_pending(self, loaded: Iterable[Memory]) -> None:
        """Bring memories just read from the ledger up to date. Doing it twice changes nothing."""
        for memory in loaded:
            times, at = self._pending.get(memory.row, (0, 0))
            if at > (memory.last_recalled_at or 0):
                memory.recall_count += times
                memory.last_recalled_at = at

    def _on_timer(self) -> None:
        self._scheduled = False
        with suppress(Unavailable):  # the next recall sets another timer
            self.flush()

    def flush(self) -> None:
        if not (self._pending or self._served):
            return
        with self._database.write() as connection:
            with self._lock:
                pending, self._pending = self._pending, {}
            counts = [{"target": row, "times": n, "at": at} for row, (n, at) in pending.items()]
            if counts:
                connection.execute(_COUNT, counts)
            for row in list(self._served):
                self.save_servings(connection, row)

    def save_servings(self, connection: Connection, row: int) -> None:
        """Write the sessions that a memory was lately recalled for."""
        with self._lock:
            sessions = self._served.pop(row, {})
        for (namespace, session), (first, last) in sessions.items():
            values = {"target": row, "namespace": namespace, "session": session, "last": last}
            if not connection.execute(_SERVED_AGAIN, values).rowcount:
                connection.execute(_SERVED_FIRST, values | {"first": first})
