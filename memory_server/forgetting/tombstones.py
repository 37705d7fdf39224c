"""Knowing a purged memory when it is sent again, without keeping its text.

A hash of "my code is 4417" falls to ten thousand guesses, also under a key that is kept beside it.
So a tombstone holds an outline, which hashes only the lengths of the words, and a seal, whose key
is never written down. The process that purged compares exactly, and any other by outline."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update

from memory_server.ledger import Transaction
from memory_server.ledger.rows import chunks, select_memories
from memory_server.ledger.tables.imports import import_receipts as receipts
from memory_server.ledger.tables.memories import memories, revisions
from memory_server.ledger.tables.tombstones import tombstones
from memory_server.records import Memory
from memory_server.search.terms import digest

Tombstone = Row[*tuple[Any, ...]]

_MOST_UNPLACED = 1000  # kept of an audience's memories that had no id, session or time
_KEY, _PROCESS = secrets.token_hex(), secrets.randbits(31)
_BY_OUTLINE = select(tombstones).where(tombstones.c.outline.in_(bindparam("outlines")))


def _outline(memory: Memory) -> int:
    lengths = list(map(len, memory.content.split()))
    return digest(ascii((memory.tenant, memory.namespace, memory.role, lengths)), 47)


def _seal(memory: Memory) -> int:
    return digest(_KEY + memory.content, 31)


def _thread(memory: Memory) -> int:
    return digest(ascii((memory.agent_id, memory.session_id or memory.source_uri)), 31)


def _name(memory: Memory) -> int | None:
    """An import is known without its ids, which an importer may have made from the text."""
    imported = (memory.source or "").startswith("import:")
    return digest(memory.external_id, 47) if memory.external_id and not imported else None


def leave_tombstones(transaction: Transaction, rows: Collection[int]) -> None:
    if not (purged := transaction.find(select_memories(memories.c.row.in_(rows)))):
        return
    stones = [
        {
            "row": memory.row,
            "audience_id": memory.audience_id,
            "outline": _outline(memory),
            "seal": _seal(memory),
            "sealed_by": _PROCESS,
            "thread": _thread(memory),
            "name": _name(memory),
            "occurred_at": memory.occurred_at,
            "created_at": memory.created_at,
        }
        for memory in purged
    ]
    transaction.connection.execute(insert(tombstones), stones)
    _drop_import_hashes(transaction.connection, purged)
    for audience_id, thread in {(m.audience_id, _thread(m)) for m in purged if _is_unplaced(m)}:
        unplaced = select(tombstones.c.row).filter_by(
            audience_id=audience_id, thread=thread, name=None, occurred_at=tombstones.c.created_at
        )
        surplus = unplaced.order_by(tombstones.c.row.desc()).offset(_MOST_UNPLACED)
        transaction.connection.execute(delete(tombstones).where(tombstones.c.row.in_(surplus)))


def _drop_import_hashes(connection: Connection, purged: Sequence[Memory]) -> None:
    """A message's receipt is named by its text, and its tombstone does the same job unless it
    was edited. A note's receipt has to outlast changes to its file."""
    rows = [memory.row for memory in purged]
    history = select(*revisions.c["memory_row", "before"]).where(revisions.c.memory_row.in_(rows))
    edited = {row for row, before in connection.execute(history) if "content" in before}
    messages = [memory.row for memory in purged if memory.role and memory.row not in edited]
    connection.execute(delete(receipts).where(receipts.c.memory_row.in_(messages)))
    connection.execute(update(receipts).where(receipts.c.memory_row.in_(rows)).values(digest=None))


def _is_unplaced(memory: Memory) -> bool:
    return not (memory.session_id or memory.source_uri or memory.run_id)


class Purged:
    """The tombstones that some incoming memories resemble."""

    def __init__(self, connection: Connection, incoming: Sequence[Memory]) -> None:
        self._stones = [
            stone
            for outlines in chunks(set(map(_outline, incoming)))
            for stone in connection.execute(_BY_OUTLINE, {"outlines": outlines})
        ]
        self._marks: dict[tuple[int, ...], set[tuple[str, Any]]] = defaultdict(set)
        for stone in self._stones:
            time = round(stone.occurred_at, 3)
            marks = ("name", stone.name), ("time", time), ("thread", stone.thread)
            self._marks[look_of(stone)].update(marks, [] if stone.name else [("nameless", time)])

    def looks(self, memory: Memory) -> tuple[tuple[int, ...], ...]:
        """What `look_of` would give for its tombstone, left by another process or by this one."""
        if not self._stones:
            return ()
        return (outline := _outline(memory),), (outline, _seal(memory))

    def resemble(self, memory: Memory) -> bool:
        return any(self._marks[look] for look in self.looks(memory))

    def holds(self, memory: Memory, *, imported: bool = False) -> bool:
        """Whether it is a purged one by its id or its time. An import is never said anew, so
        there a message with no time, or a note, is known by where it comes from."""
        name, time = _name(memory), round(memory.occurred_at, 3)
        # Under another id it is another message, though many may share a day as their time.
        marks: set[tuple[str, Any]] = {("nameless" if name and not imported else "time", time)}
        if name:
            marks.add(("name", name))
        if imported and not (memory.role and memory.occurred_at):
            marks.add(("thread", _thread(memory)))
        return any(marks & self._marks[look] for look in self.looks(memory))

    def of_session(self, memory: Memory) -> Iterator[Tombstone]:
        return (stone for stone in self._stones if stone.thread == _thread(memory))


def look_of(stone: Tombstone) -> tuple[int, ...]:
    return (stone.outline, stone.seal) if stone.sealed_by == _PROCESS else (stone.outline,)
