"""Every change to a memory. Each is redacted, journalled and put on the feed here."""

import hashlib
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

from sqlalchemy import Connection, Select, bindparam, delete, func, insert, select, update

from memory_server.core.records import DIGEST, Memory
from memory_server.ledger.rows import (
    LIVE,
    MEMORY_FIELDS,
    by_session,
    chunks,
    select_memories,
    to_memory,
)
from memory_server.ledger.tables.memories import (
    audiences,
    changes,
    derivations,
    memories,
    revisions,
)
from memory_server.ledger.tables.proposals import proposal_sources, proposals
from memory_server.text.secrets import redact_json

_FREE_TEXT = ("content", "title", "object_value", "source_uri", "metadata")
# Stores and the index hold these, so a change to one reaches them as a forget and a store.
_FED = {"content", "audience_id", "role", "speaker", "occurred_at", "deleted_at"}
_WRITTEN = tuple(name for name in MEMORY_FIELDS if name != "row")

_PLACE = ("tenant", "namespace", "visibility", "owner")
_AUDIENCE = select(audiences.c.id).where(*(audiences.c[key] == bindparam(key) for key in _PLACE))
_LAST_POSITION = by_session(
    select(func.coalesce(func.max(memories.c.position), 0)).where(
        memories.c.audience_id == bindparam("audience")
    )
)
_INSERT = insert(memories).returning(memories.c.id, memories.c.row)
_UPDATE = update(memories).where(memories.c.row == bindparam("target"))
_BY_ROW = select_memories(memories.c.row == bindparam("row"))
_DERIVED = select_memories(
    memories.c.row.in_(
        select(derivations.c.memory_row).where(derivations.c.source_row == bindparam("row"))
    )
)
FEED_HEAD = select(func.coalesce(func.max(changes.c.seq), 0))
_ADVANCE = (
    update(audiences)
    .where(audiences.c.id == bindparam("audience"))
    .values(
        head=func.coalesce(bindparam("seq", type_=audiences.c.head.type), audiences.c.head),
        memory_count=audiences.c.memory_count + bindparam("count"),
        char_count=audiences.c.char_count + bindparam("chars"),
    )
)


def content_hash(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:32]


Reaction = Callable[["Transaction", list[Memory]], None]


class Watcher(Protocol):
    """Keeps what depends on a memory in step with it, inside the same transaction."""

    def changed(self, transaction: "Transaction", old: Memory, new: Memory) -> bool:
        """React to a change, and return whether it may have changed the memory further."""

    def purging(self, transaction: "Transaction", rows: Collection[int]) -> None: ...


class Transaction:
    def __init__(
        self,
        connection: Connection,
        actor: str | None,
        run_id: str | None,
        options: dict[str, Any] | None,
        watchers: Sequence[Watcher] = (),
    ) -> None:
        self._watchers = watchers
        self.connection = connection
        self.now = time.time()
        self.seq = 0  # of its last change, once published
        self._actor, self.run_id, self._options = actor, run_id, redact_json(options)
        self._feed: list[tuple[str, Memory]] = []
        self._revised: set[int] = set()
        self._audiences: dict[tuple[str, ...], int] = {}
        self._gathered: dict[Reaction, list[Memory]] | None = None

    def find(self, statement: Select[Any], values: dict[str, Any] | None = None) -> list[Memory]:
        return [to_memory(row) for row in self.connection.execute(statement, values)]

    def audience_of(self, memory: Memory) -> int:
        return self.audience_at((memory.tenant, memory.namespace, memory.visibility, memory.owner))

    def audience_at(self, place: tuple[str, ...]) -> int:
        if place not in self._audiences:
            key = dict(zip(_PLACE, place, strict=True))
            new = insert(audiences).returning(audiences.c.id)
            self._audiences[place] = self.connection.scalar(_AUDIENCE, key) or int(
                self.connection.execute(
                    new, {**key, "head": 0, "memory_count": 0, "char_count": 0}
                ).scalar_one()
            )
        return self._audiences[place]

    def add(self, new: Sequence[Memory]) -> None:
        """Append memories, filling in their ids, rows, times and positions."""
        if not new:
            return
        positions: dict[tuple[int, str | None], int] = {}
        for memory in new:
            for name in _FREE_TEXT:
                if value := getattr(memory, name):
                    setattr(memory, name, redact_json(value))
            memory.id = memory.id or str(uuid.uuid4())
            memory.audience_id = self.audience_of(memory)
            memory.content_hash = content_hash(memory.content)
            memory.created_at = memory.created_at or self.now
            memory.updated_at = memory.updated_at or memory.created_at
            if not memory.occurred_at:  # said here and now, so "tomorrow" is on this clock
                memory.occurred_at = memory.created_at
                memory.utc_offset = time.localtime(memory.created_at).tm_gmtoff
            session = (memory.audience_id, memory.session_id)
            if session not in positions:
                last = _LAST_POSITION[memory.session_id is not None]
                where = {"audience": memory.audience_id, "session": memory.session_id}
                positions[session] = self.connection.execute(last, where).scalar_one()
            memory.position = positions[session] = positions[session] + 1
        values = [{name: getattr(memory, name) for name in _WRITTEN} for memory in new]
        rows = {id_: row for id_, row in self.connection.execute(_INSERT, values)}  # noqa: C416
        for memory in new:
            memory.row = rows[memory.id]
            if memory.deleted_at is None:
                self._feed.append(("store", memory))

    def derive(self, memory: Memory, source_rows: Iterable[int]) -> None:
        """Record what a memory stands on. It is deleted when a source is deleted or rewritten."""
        pairs = [{"memory_row": memory.row, "source_row": row} for row in set(source_rows)]
        self.connection.execute(insert(derivations), pairs)

    def update(self, memory: Memory, reason: str, **fields: Any) -> Memory:
        """Change fields, keeping their old values in the history. Returns the new state."""
        [old] = self.find(_BY_ROW, {"row": memory.row})
        fields |= {name: redact_json(fields[name]) for name in _FREE_TEXT if fields.get(name)}
        new = replace(old, **fields)
        before = {name: getattr(old, name) for name in fields if getattr(old, name) != fields[name]}
        if not before:
            return old
        new.audience_id = self.audience_of(new)
        new.content_hash = content_hash(new.content)
        new.updated_at = self.now
        self._revised |= {old.audience_id, new.audience_id}
        if any(getattr(old, name) != getattr(new, name) for name in _FED):
            new.version += 1
            if old.deleted_at is None:
                self._feed.append(("forget", old))
            if new.deleted_at is None:
                self._feed.append(("store", new))
        values = {name: getattr(new, name) for name in _WRITTEN}
        self.connection.execute(_UPDATE, {**values, "target": old.row})
        entry = {"at": self.now, "actor": self._actor, "reason": reason, "run_id": self.run_id}
        self.connection.execute(
            insert(revisions), {**entry, "memory_row": old.row, "before": before}
        )
        if "content" in before or new.audience_id != old.audience_id or new.deleted_at is not None:
            for derived in self.find(_DERIVED.where(LIVE), {"row": old.row}):
                self.delete(derived, "source changed")
        for watcher in self._watchers:
            if watcher.changed(self, old, new):
                [new] = self.find(_BY_ROW, {"row": old.row})
        return new

    def react(self, reaction: Reaction, changed: Memory) -> None:
        """Run a watcher's costly work for a change: now, or at the end of `together`."""
        if self._gathered is None:
            reaction(self, [changed])
        else:
            self._gathered.setdefault(reaction, []).append(changed)

    @contextmanager
    def together(self) -> Iterator[None]:
        """Have each reaction run once for all the changes that are made inside."""
        gathered = self._gathered = {}
        yield
        self._gathered = None
        for reaction, changed in gathered.items():
            reaction(self, changed)

    def delete(self, memory: Memory, reason: str = "delete") -> Memory:
        """Take a memory, and what was derived from it, out of every answer. Reversible."""
        return self.update(memory, reason, deleted_at=self.now)

    def restore(self, memory: Memory, reason: str = "restore") -> Memory:
        """Undo a delete, also for what went with it and has no other deleted source."""
        restored = self.update(memory, reason, deleted_at=None)
        for derived in self.find(_DERIVED, {"row": memory.row}):
            sources = select(derivations.c.source_row).where(
                derivations.c.memory_row == derived.row
            )
            went_with_it = derived.deleted_at and derived.deleted_at == memory.deleted_at
            if derived.role:  # a hidden reply, which its watcher brings back
                continue
            if went_with_it and not self.find(select_memories(memories.c.row.in_(sources), ~LIVE)):
                self.restore(derived, reason)
        return restored

    def purge(self, rows: Collection[int]) -> set[int]:
        """Remove memories for good, with their history and what was derived from them.
        Returns the rows of them all."""
        purged = set(rows)
        for part in chunks(rows):
            for watcher in self._watchers:
                watcher.purging(self, part)
            made = select(derivations.c.memory_row).where(derivations.c.source_row.in_(part))
            derived = self.connection.scalars(made).all()
            for memory in self.find(select_memories(memories.c.row.in_(part), LIVE)):
                self._feed.append(("forget", memory))
                self.revise(memory.audience_id)
            citing = select(proposal_sources.c.proposal_id).where(
                proposal_sources.c.memory_row.in_(part)
            )
            self.connection.execute(delete(proposals).where(proposals.c.id.in_(citing)))
            self.connection.execute(delete(memories).where(memories.c.row.in_(part)))
            purged |= self.purge(derived)
        return purged

    def revise(self, audience_id: int) -> None:
        """Outdate what any process has cached about an audience."""
        self._revised.add(audience_id)

    def publish(self) -> None:
        """Number the changes while still holding the write lock, so the feed has no gaps."""
        if self._revised:
            revised = update(audiences).where(audiences.c.id.in_(self._revised))
            self.connection.execute(revised.values(revision=audiences.c.revision + 1))
        if not self._feed:
            return
        head = self.connection.execute(FEED_HEAD).scalar_one()
        entries: list[dict[str, Any]] = []
        heads: dict[int, int] = {}
        counts: Counter[int] = Counter()
        chars: Counter[int] = Counter()
        for kind, memory in self._feed:
            sign = 1 if kind == "store" else -1
            counts[memory.audience_id] += sign
            chars[memory.audience_id] += sign * len(memory.content)
            if memory.source == DIGEST:  # listed and counted, but no store gets it
                continue
            heads[memory.audience_id] = self.seq = head + len(entries) + 1
            entries.append(
                {
                    "seq": self.seq,
                    "batch": head + 1,
                    "audience_id": memory.audience_id,
                    "kind": kind,
                    "row": memory.row,
                    "memory_id": memory.id,
                    "version": memory.version,
                    "options": self._options,
                }
            )
        if entries:
            self.connection.execute(insert(changes), entries)
        self.connection.execute(
            _ADVANCE,
            [
                {"audience": key, "seq": heads.get(key), "count": count, "chars": chars[key]}
                for key, count in counts.items()
            ],
        )
