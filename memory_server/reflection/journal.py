"""The one place where reflection writes: it applies changes, records them and takes them back."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row, func, insert, select, update

from memory_server.core.records import Memory
from memory_server.ledger import Ledger, Transaction
from memory_server.ledger.rows import LIVE, chunks, select_memories, unindexed
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.tables.reflection import journal, scores
from memory_server.reflection.changes import CHANGES, Change
from memory_server.reflection.scoring import save_scores

ACTOR = "reflection"
UNJOURNALLED = ("score", "link", "purge")  # two only cache what rules give; one leaves no memory
_UNDONE_AT_ONCE = 20
_STATE = ("row", "version", "status", "deleted_at", "pinned")


def apply(ledger: Ledger, job_id: str, planned: Sequence[Change]) -> list[Change]:
    """Apply and journal changes, and return those that took effect."""
    applied = []
    for part in chunks(planned, min((c.per_transaction for c in planned), default=1)):
        with ledger.write(actor=ACTOR, run_id=job_id) as transaction:
            done = [c for c in _still_valid(transaction, part) if c.apply(transaction)]
            save_scores(transaction.connection, [change.score for change in done if change.score])
            entries = [_entry(job_id, c) for c in done if c.kind not in UNJOURNALLED]
            if entries:
                transaction.connection.execute(insert(journal), entries)
        applied += done
    return applied


def _still_valid(transaction: Transaction, part: Sequence[Change]) -> list[Change]:
    """Keep the changes whose memories are as they were when the change was planned."""

    def states(change: Change) -> set[tuple[Any, ...]]:
        involved = (change.memory, *change.others)
        return {tuple(getattr(memory, name) for name in _STATE) for memory in involved}

    rows = {memory.row for change in part for memory in (change.memory, *change.others)}
    now = select(*memories.c[_STATE]).where(memories.c.row.in_(rows))
    stored = set(map(tuple, transaction.connection.execute(now)))
    return [change for change in part if states(change) <= stored]


def _entry(job_id: str, change: Change) -> dict[str, Any]:
    detail = change.detail
    if change.score:
        detail = {**detail, "scored_row": change.score.memory_row}
    return {
        "job_id": job_id,
        "memory_row": change.memory.row,
        "kind": change.kind,
        "other_ids": [other.id for other in change.others],
        "confidence": change.confidence,
        "detail": detail,
        "undone": False,
    }


def undo(ledger: Ledger, job_id: str) -> tuple[int, int]:
    """Undo a job, newest change first. Counts those taken back, and those overtaken and left."""
    in_force = select(journal).where(journal.c.job_id == job_id, ~journal.c.undone)
    undone = left = 0
    for part in chunks(
        ledger.database.read(in_force.order_by(journal.c.id.desc())), _UNDONE_AT_ONCE
    ):
        with ledger.write(actor=ACTOR, run_id=job_id) as transaction:
            done = [entry.id for entry in part if _undo(transaction, entry)]
            marking = update(journal).where(journal.c.id.in_(done))
            transaction.connection.execute(marking, {"undone": True})
        undone, left = undone + len(done), left + len(part) - len(done)
    return undone, left


def _undo(transaction: Transaction, entry: Row[*tuple[Any, ...]]) -> bool:
    found: list[Memory] = transaction.find(select_memories(memories.c.row == entry.memory_row))
    detail = entry.detail
    if not found or not CHANGES[entry.kind].undo(transaction, found[0], detail):
        return False
    if detail.get("before"):
        unchanged = [scores.c[name] == value for name, value in detail["after"].items()]
        restoring = update(scores).where(scores.c.memory_row == detail["scored_row"], *unchanged)
        restored = transaction.connection.execute(restoring.values(detail["before"])).rowcount
        return bool(restored) or entry.kind not in Change.kinds
    return True


def entries_of(
    ledger: Ledger, job_id: str, audience_ids: Sequence[int], limit: int, offset: int
) -> tuple[Sequence[Row[*tuple[Any, ...]]], int]:
    """A job's changes to memories that still stand in these audiences, oldest first, and how many
    there are in all."""
    named = (memories.c.id.label("memory_id"), memories.c.external_id)
    listing = (
        select(journal, *named)
        .join(memories)
        .where(
            journal.c.job_id == job_id, LIVE, unindexed(memories.c.audience_id).in_(audience_ids)
        )
    )
    [(total,)] = ledger.database.read(select(func.count()).select_from(listing.subquery()))
    return ledger.database.read(listing.order_by(journal.c.id).limit(limit).offset(offset)), total
