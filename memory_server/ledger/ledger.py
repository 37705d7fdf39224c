"""Reading the ledger, and opening a transaction on it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, bindparam, func, select

from memory_server.core.records import Audience, Change, Memory
from memory_server.ledger.database import Database
from memory_server.ledger.prepared import Prepared
from memory_server.ledger.rows import (
    LIVE,
    MEMORY_COLUMNS,
    NO_DIGEST,
    chunks,
    select_memories,
    to_memory,
)
from memory_server.ledger.tables.memories import audiences, changes, memories, revisions
from memory_server.ledger.transaction import FEED_HEAD, Transaction, Watcher

_AUDIENCES = select(*(audiences.c[name] for name in Audience.__slots__))
_OF_NAMESPACE = Prepared(
    _AUDIENCES.filter_by(tenant=bindparam("tenant"), namespace=bindparam("namespace"))
)
_BY_ROWS = Prepared(select_memories(memories.c.row.in_(bindparam("keys")), LIVE))
_FEED_FIELDS = ("seq", "batch", "audience_id", "kind", "row", "memory_id", "options")
_STILL_CURRENT = and_(
    changes.c.kind == "store",
    memories.c.row == changes.c.row,
    memories.c.id == changes.c.memory_id,
    memories.c.version == changes.c.version,
    LIVE,
)
_FEED = (
    select(*(changes.c[name] for name in _FEED_FIELDS), *MEMORY_COLUMNS)
    .select_from(changes.outerjoin(memories, _STILL_CURRENT))
    .order_by(changes.c.seq)
)
_FEED_AFTER = _FEED.where(changes.c.seq > bindparam("after")).limit(bindparam("count"))
_AUDIENCE_FEED_AFTER = _FEED_AFTER.where(changes.c.audience_id == bindparam("audience"))


class Ledger:
    """Reads memories and opens transactions on them. Applies no access rule: operations pass it
    only the audiences that their caller may read."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.watchers: list[Watcher] = []
        self.announced = 0  # the last change that subscribers were told of
        self._subscribers: list[Callable[[], None]] = []

    @contextmanager
    def write(
        self,
        *,
        actor: str | None = None,
        run_id: str | None = None,
        options: dict[str, Any] | None = None,
    ) -> Iterator[Transaction]:
        """Open a transaction. One batch of the feed. `actor` and `run_id` go into the history of
        what it changes."""
        with self.database.write() as connection:
            transaction = Transaction(connection, actor, run_id, options, self.watchers)
            yield transaction
            transaction.publish()
        if transaction.seq:
            self.announced = transaction.seq
            for notify in self._subscribers:
                notify()

    def subscribe(self, callback: Callable[[], None]) -> None:
        """Be called, briefly, after each commit that adds to the feed."""
        self._subscribers.append(callback)

    def find(
        self, statement: Select[Any] | Prepared, values: Mapping[str, Any] | None = None
    ) -> list[Memory]:
        """Run a statement that began as `select_memories`."""
        if isinstance(statement, Prepared):
            return [*map(to_memory, self.database.fetch(statement, values or {}))]
        return [*map(to_memory, self.database.read(statement, values))]

    def by_rows(self, rows: Collection[int]) -> dict[int, Memory]:
        """Load memories by row, leaving out those that are deleted."""
        return {m.row: m for part in chunks(rows) for m in self.find(_BY_ROWS, {"keys": part})}

    def by_ids(self, ids: Iterable[str]) -> dict[str, Memory]:
        """Load memories by id, deleted ones too, of any tenant."""
        named = (select_memories(memories.c.id.in_(part)) for part in chunks(ids))
        return {memory.id: memory for part in named for memory in self.find(part)}

    def in_audiences(
        self, audience_ids: Collection[int], rows: Collection[int] | None = None
    ) -> list[Memory]:
        """List the live memories of audiences, or only these rows, oldest first and no digest."""
        held = select_memories(memories.c.audience_id.in_(audience_ids), LIVE, NO_DIGEST)
        held = held.order_by(memories.c.row)
        if rows is None:
            return self.find(held)
        parts = (held.where(memories.c.row.in_(part)) for part in chunks(sorted(rows)))
        return [memory for part in parts for memory in self.find(part)]

    def around(self, memory: Memory, before: int, after: int) -> list[Memory]:
        """List a memory with its neighbours in the session, in order, deleted ones too."""
        near = select_memories(
            memories.c.audience_id == memory.audience_id,
            memories.c.session_id == memory.session_id,
            memories.c.position.between(memory.position - before, memory.position + after),
        )
        return self.find(near.order_by(memories.c.position))

    def update_times(self, rows: Collection[int]) -> dict[int, float]:
        """Return when each row last changed. A purged one is left out."""
        times = select(memories.c.row, memories.c.updated_at)
        parts = (times.where(memories.c.row.in_(part)) for part in chunks(rows))
        return {row: at for part in parts for row, at in self.database.read(part)}

    def forgotten_since(
        self, seq: int, audience_ids: Collection[int], limit: int, chars: int
    ) -> Sequence[Any]:
        """List the deletions after a change, newest first: each with its number, the start of
        the text (None once it is purged) and the start of an earlier wording."""
        deleted = memories.c.row.is_(None) | ~LIVE
        earlier = revisions.c.before["content"].as_string()
        wordings = (func.substr(each, 1, chars) for each in (memories.c.content, earlier))
        return self.database.read(
            select(changes.c.seq, *wordings)
            .outerjoin(memories, memories.c.row == changes.c.row)
            .outerjoin(revisions, (revisions.c.memory_row == changes.c.row) & earlier.is_not(None))
            .where(changes.c.audience_id.in_(audience_ids), changes.c.kind == "forget", deleted)
            .where(changes.c.seq > seq)
            .order_by(changes.c.seq.desc())
            .limit(limit)
        )

    def audiences(self, tenant: str, namespace: str) -> list[Audience]:
        found = self.database.fetch(_OF_NAMESPACE, {"tenant": tenant, "namespace": namespace})
        return [Audience(*row) for row in found]

    def audiences_where(self, *conditions: ColumnElement[bool]) -> list[Audience]:
        return [Audience(*row) for row in self.database.read(_AUDIENCES.where(*conditions))]

    def head(self) -> int:
        return int(self.database.read(FEED_HEAD)[0][0])

    def changes(self, after: int, limit: int, audience_id: int | None = None) -> list[Change]:
        feed = _FEED_AFTER if audience_id is None else _AUDIENCE_FEED_AFTER
        return self._read_feed(feed, after=after, count=limit, audience=audience_id)

    def changes_at(self, seqs: Collection[int]) -> list[Change]:
        return self._read_feed(_FEED.where(changes.c.seq.in_(seqs)))

    def count_changes(self, audience_id: int, after: int) -> int:
        pending = select(func.count()).where(
            changes.c.audience_id == audience_id, changes.c.seq > after
        )
        return int(self.database.read(pending)[0][0])

    def _read_feed(self, statement: Select[Any], **values: object) -> list[Change]:
        feed = []
        for seq, batch, audience, kind, row, memory_id, options, *columns in self.database.read(
            statement, values
        ):
            memory = None if columns[0] is None else to_memory(columns)
            feed.append(Change(seq, batch, audience, kind, row, memory_id, memory, options))
        return feed
