"""One memory replacing another, for as long as the replacement stands."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import bindparam, delete, insert, or_, select, update

from memory_server.core.records import Memory
from memory_server.knowledge.graph.names import hashed_id, name_key, predicate_key
from memory_server.knowledge.graph.predicates import is_single_valued
from memory_server.knowledge.lookup import AnyRow
from memory_server.ledger.rows import LIVE, select_memories
from memory_server.ledger.tables.knowledge import claims, supersessions
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.transaction import Transaction

TRIPLE_CONFLICT = "rdf_conflict"
_NOT_WITHDRAWN = ("active", "confirmed", "pending", "conflicted", "outdated")

_link = supersessions.c
_SUCCESSORS = (
    select(supersessions, memories.c.id, memories.c.audience_id, memories.c.deleted_at)
    .join(memories, memories.c.row == _link.successor_row)
    .where(_link.memory_row == bindparam("row"))
    .order_by(_link.until.nulls_first(), _link.successor_row)
)
_RIVALS = (
    select(memories.c.row, memories.c.object_value, memories.c.status, claims.c.valid_from)
    .join(claims, claims.c.memory_row == memories.c.row)
    .where(claims.c.slot == bindparam("slot"), LIVE, memories.c.status.in_(_NOT_WITHDRAWN))
    .where(or_(memories.c.valid_until.is_(None), memories.c.valid_until > bindparam("start")))
    .where(or_(memories.c.valid_until.is_not(None), memories.c.status != "outdated"))
)


def current(transaction: Transaction, row: int) -> Memory:
    [memory] = transaction.find(select_memories(memories.c.row == row))
    return memory


def supersede(transaction: Transaction, old: Memory, new: Memory, reason: str) -> Memory:
    """Outdate `old` from when `new` began. If `new` is the earlier one, `old` never held."""
    if old.audience_id != new.audience_id or old.row == new.row:
        raise ValueError("A memory is replaced only by another of its own audience")
    until = new.starts_at if new.starts_at >= old.starts_at else None
    return _replace(transaction, old.row, new.row, reason, until)


def displaces(new: Memory, old: Memory) -> bool:
    """Whether both give a single-valued predicate of one subject a value, and not the same."""
    slot = _slot(new)
    same_readers = (new.visibility, new.owner) == (old.visibility, old.owner)
    differ = name_key(new.object_value or "") != name_key(old.object_value or "")
    return slot is not None and slot == _slot(old) and same_readers and differ


def apply_triple(transaction: Transaction, memory: Memory) -> list[Memory]:
    """Put a caller's triple in its place in time. Returns the memories that it outdated."""
    if not (claim := _claim(transaction, memory)):
        return []
    connection, (slot, dated) = transaction.connection, claim
    once_held = memory.replaced_by and memory.valid_until
    if memory.status not in _NOT_WITHDRAWN or (memory.status == "outdated" and not once_held):
        return []

    outdated = []
    for rival in connection.execute(_RIVALS, {"slot": slot, "start": memory.starts_at}).all():
        if name_key(rival.object_value) == name_key(memory.object_value or ""):
            continue
        # The callers' dates decide where both have one; otherwise the later write wins.
        by_date = dated and rival.valid_from and dated != rival.valid_from
        wins = dated > rival.valid_from if by_date else memory.row > rival.row
        other = current(transaction, rival.row)
        old, new = (other, memory) if wins else (memory, other)
        over = new.valid_until and new.valid_until <= transaction.now and not new.replaced_by
        if over or (old.valid_until and old.valid_until <= new.starts_at):
            continue
        old = _replace(transaction, old.row, new.row, TRIPLE_CONFLICT, new.starts_at)
        transaction.update(new, TRIPLE_CONFLICT, valid_from=new.starts_at)
        if wins and old.status == "outdated" != rival.status:
            outdated.append(old)
    return outdated


def adopt(transaction: Transaction, memory: Memory) -> None:
    """Take in the triple and the successor of an imported memory, changing no memory."""
    _claim(transaction, memory)
    if not memory.replaced_by or _links(transaction, memory.row):
        return
    same = (memories.c.id == memory.replaced_by, memories.c.audience_id == memory.audience_id)
    for successor in transaction.find(select_memories(*same, memories.c.row != memory.row)):
        link = {"memory_row": memory.row, "successor_row": successor.row}
        reason = TRIPLE_CONFLICT if memory.predicate else "imported"
        how = {"reason": reason, "until": memory.valid_until}
        before = {"status": "active", "valid_until": None}
        transaction.connection.execute(insert(supersessions), {**link, **how, "before": before})


def withdraw_triple(transaction: Transaction, row: int) -> None:
    """Undo what a triple replaced, and what replaced it, because it now says something else."""
    involved = or_(_link.memory_row == row, _link.successor_row == row)
    by_triple = involved & (_link.reason == TRIPLE_CONFLICT)
    dropped = transaction.connection.execute(select(supersessions).where(by_triple)).all()
    transaction.connection.execute(delete(supersessions).where(by_triple))
    for link in dropped:
        if links := _links(transaction, link.memory_row):
            _settle(transaction, link.memory_row, links)
        else:
            _reinstate(transaction, current(transaction, link.memory_row), link.before)


def release(transaction: Transaction, row: int) -> None:
    """Keep an outdated memory current after someone brought it back."""
    links = _links(transaction, row)
    if any(link.deleted_at is None for link in links):
        transaction.connection.execute(delete(supersessions).where(_link.memory_row == row))
        restored = {"valid_until": links[0].before["valid_until"], "replaced_by": None}
        transaction.update(current(transaction, row), "reinstated", **restored)


def review_replaced(transaction: Transaction, rows: Collection[int], *, purged: bool) -> None:
    """After these memories were deleted, restored or moved, settle those that they replaced."""
    connection, gone = transaction.connection, set(rows) if purged else set()
    replaced = select(supersessions).where(_link.successor_row.in_(rows))
    for link in connection.execute(replaced.order_by(_link.memory_row.desc())).all():
        if link.memory_row in gone:
            continue
        # In a chain of three, the last takes over from the middle one.
        for heir in _links(transaction, link.successor_row):
            if heir.successor_row != link.memory_row:
                _record(transaction, link.memory_row, heir.successor_row, heir.reason, heir.until)
        _settle(transaction, link.memory_row, _links(transaction, link.memory_row), gone)


def review(transaction: Transaction, row: int) -> None:
    """Settle a memory that moved to another audience."""
    if links := _links(transaction, row):
        _settle(transaction, row, links)


def _slot(memory: Memory) -> tuple[str | None, str, str] | None:
    predicate = predicate_key(memory.predicate or "")
    if memory.subject_entity_id and memory.object_value and is_single_valued(predicate):
        return memory.fleet_id, memory.subject_entity_id, predicate
    return None


def _claim(transaction: Transaction, memory: Memory) -> tuple[str, float | None] | None:
    """The slot of a single-valued triple, and the start that its writer gave it."""
    if not (about := _slot(memory)):
        return None
    slot = hashed_id(memory.audience_id, *about)
    own = select(claims).where(claims.c.memory_row == memory.row, claims.c.mode == "triple")
    if known := transaction.connection.execute(own).first():
        return slot, known.valid_from
    values = {"memory_row": memory.row, "slot": slot, "valid_from": memory.valid_from}
    transaction.connection.execute(insert(claims), {**values, "mode": "triple"})
    return slot, memory.valid_from


def _links(transaction: Transaction, row: int) -> Sequence[AnyRow]:
    return transaction.connection.execute(_SUCCESSORS, {"row": row}).all()


def _replace(
    transaction: Transaction, row: int, successor: int, reason: str, until: float | None
) -> Memory:
    _record(transaction, row, successor, reason, until)
    return _settle(transaction, row, _links(transaction, row))


def _record(
    transaction: Transaction, row: int, successor: int, reason: str, until: float | None
) -> None:
    memory, links = current(transaction, row), _links(transaction, row)
    before = {"status": memory.status, "valid_until": memory.valid_until}
    if links and memory.replaced_by:
        before = links[0].before
    elif links:
        own = update(supersessions).where(_link.memory_row == row)
        transaction.connection.execute(own, {"before": before})
    if all(link.successor_row != successor for link in links):
        values = {"memory_row": row, "successor_row": successor, "until": until}
        transaction.connection.execute(
            insert(supersessions), {**values, "reason": reason, "before": before}
        )


def _settle(
    transaction: Transaction, row: int, links: Sequence[AnyRow], gone: Collection[int] = ()
) -> Memory:
    """Give a memory the state that its earliest live successor calls for."""
    memory, before = current(transaction, row), links[0].before
    for link in links:
        stands = link.deleted_at is None and link.successor_row not in gone
        if stands and link.audience_id == memory.audience_id:
            ahead = link.until is not None and link.until > transaction.now
            return transaction.update(
                memory,
                link.reason,
                status=before["status"] if ahead else "outdated",
                replaced_by=link.id,
                valid_until=link.until and min(link.until, before["valid_until"] or link.until),
            )
    return _reinstate(transaction, memory, before)


def _reinstate(transaction: Transaction, memory: Memory, before: dict[str, Any]) -> Memory:
    if not memory.replaced_by:
        return memory
    status = before["status"] if memory.status == "outdated" else memory.status
    fields = {"status": status, "valid_until": before["valid_until"], "replaced_by": None}
    return transaction.update(memory, "reinstated", **fields)
