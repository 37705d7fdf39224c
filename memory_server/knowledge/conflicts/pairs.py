"""Flagged pairs, their verdicts and their resolution. A flag hides nothing."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from sqlalchemy import ColumnElement, bindparam, delete, insert, or_, select, update

from memory_server.core.errors import NotFound
from memory_server.core.records import Memory
from memory_server.knowledge.conflicts.verdicts import Kind, Verdict, in_order
from memory_server.knowledge.graph.names import hashed_id
from memory_server.knowledge.lookup import AnyRow, unchanged_rows
from memory_server.ledger import Ledger
from memory_server.ledger.database import Database
from memory_server.ledger.rows import chunks, unindexed
from memory_server.ledger.tables.knowledge import pairs
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.transaction import Transaction

State = Literal["judged", "open", "resolved"]
Resolution = Literal["keep_older", "keep_newer", "keep_both", "merge", "discard_both"]
CONFLICTS: tuple[Kind, ...] = ("changed", "contradiction")

older_side, newer_side = memories.alias("older"), memories.alias("newer")
LIVE_PAIRS = (
    select(pairs, older_side.c.id.label("older_id"), newer_side.c.id.label("newer_id"))
    .join(older_side, older_side.c.row == pairs.c.older_row)
    .join(newer_side, newer_side.c.row == pairs.c.newer_row)
    .where(older_side.c.deleted_at.is_(None), newer_side.c.deleted_at.is_(None))
)
BOTH_CURRENT = (older_side.c.status != "outdated") & (newer_side.c.status != "outdated")
# Concatenated, so that the planner finds pairs by their rows and not by their state.
_OPEN = LIVE_PAIRS.where(pairs.c.state + "" == "open", BOTH_CURRENT)
OPEN_CONFLICTS = _OPEN.where(pairs.c.kind.in_(CONFLICTS))
_OPEN_WITH_ROWS = _OPEN.where(
    or_(pairs.c.older_row.in_(bindparam("rows")), pairs.c.newer_row.in_(bindparam("rows")))
)


@dataclass(frozen=True, slots=True)
class Pair:
    id: str
    older: Memory
    newer: Memory
    verdict: Verdict
    state: State
    resolution: Resolution | None
    at: float


def pair_id(one: Memory, other: Memory) -> str:
    return hashed_id(*sorted((one.id, other.id)))


def remember(transaction: Transaction, one: Memory, other: Memory, verdict: Verdict) -> bool:
    """Keep a verdict, unless a memory changed while it was judged. An LLM's outranks the rules'."""
    connection, (older, newer) = transaction.connection, in_order(one, other)
    if older.audience_id != newer.audience_id or len(unchanged_rows(connection, (one, other))) < 2:
        return False
    this = pairs.c.id == pair_id(older, newer)
    known = connection.execute(select(pairs).where(this)).first()
    if known is None:
        rows = {"id": pair_id(older, newer), "older_row": older.row, "newer_row": newer.row}
        values = {**rows, **asdict(verdict), "state": "judged", "at": transaction.now}
        connection.execute(insert(pairs), values)
    elif (known.mode, verdict.mode) == ("rules", "llm"):
        cleared = known.state == "open" and verdict.kind == "distinct"
        state = "judged" if cleared else known.state
        connection.execute(update(pairs).where(this), {**asdict(verdict), "state": state})
    return True


def flag(transaction: Transaction, older: Memory, newer: Memory, verdict: Verdict) -> bool:
    """Open a pair for review. Returns whether it is new; a resolved pair stays resolved."""
    if not remember(transaction, older, newer, verdict):
        return False
    unflagged = (pairs.c.state == "judged", pairs.c.kind != "distinct")
    opening = update(pairs).where(pairs.c.id == pair_id(older, newer), *unflagged)
    return bool(transaction.connection.execute(opening, {"state": "open"}).rowcount)


def llm_verdicts(
    ledger: Ledger, ordered: Sequence[tuple[Memory, Memory]]
) -> dict[tuple[int, int], Verdict]:
    """Load the LLM's earlier verdicts, by the rows of the older and the newer memory."""
    return {
        (row.older_row, row.newer_row): _verdict(row)
        for part in chunks({newer.row for _, newer in ordered})
        for row in ledger.database.read(
            select(pairs).where(pairs.c.newer_row.in_(part), pairs.c.mode == "llm")
        )
    }


def pair_states(ledger: Ledger, ids: Collection[str]) -> dict[str, State]:
    known = ledger.database.read(select(pairs.c.id, pairs.c.state).where(pairs.c.id.in_(ids)))
    return {pair.id: pair.state for pair in known}


def resolved_ids(ledger: Ledger, ids: Collection[str]) -> set[str]:
    return {id for id, state in pair_states(ledger, ids).items() if state == "resolved"}


def flagged(
    ledger: Ledger,
    audience_ids: Collection[int],
    kinds: Collection[Kind] = ("duplicate", *CONFLICTS),
    limit: int = 100,
) -> list[Pair]:
    """List open pairs, newest first. One is no longer open once either memory is outdated."""
    conditions = (pairs.c.state == "open", pairs.c.kind.in_(kinds), BOTH_CURRENT)
    return _load(ledger, audience_ids, limit, *conditions)


def find_pair(ledger: Ledger, audience_ids: Collection[int], id: str) -> Pair:
    for found in _load(ledger, audience_ids, 1, pairs.c.id == id):
        return found
    raise NotFound("No flagged pair in this namespace has that id")


def mark_resolved(transaction: Transaction, pair: Pair, resolution: Resolution) -> None:
    decided = {"state": "resolved", "resolution": resolution}
    transaction.connection.execute(update(pairs).where(pairs.c.id == pair.id), decided)


def forget_verdicts(transaction: Transaction, row: int) -> None:
    involved = or_(pairs.c.older_row == row, pairs.c.newer_row == row)
    transaction.connection.execute(delete(pairs).where(involved))


def _verdict(row: AnyRow) -> Verdict:
    return Verdict(row.kind, row.confidence, row.reason, row.mode)


def _load(
    ledger: Ledger, audience_ids: Collection[int], limit: int, *conditions: ColumnElement[bool]
) -> list[Pair]:
    readable = unindexed(older_side.c.audience_id).in_(audience_ids)
    rows = ledger.database.read(
        LIVE_PAIRS.where(readable, *conditions).order_by(pairs.c.at.desc()).limit(limit)
    )
    live = ledger.by_rows({side for row in rows for side in (row.older_row, row.newer_row)})
    return [
        Pair(row.id, older, newer, _verdict(row), row.state, row.resolution, row.at)
        for row in rows
        if (older := live.get(row.older_row)) and (newer := live.get(row.newer_row))
    ]


def open_pairs(database: Database, rows: Collection[int]) -> list[AnyRow]:
    """Load the open pairs that these rows are in. Both sides of a pair have the same readers."""
    found = (database.read(_OPEN_WITH_ROWS, {"rows": part}) for part in chunks(rows, 2000))
    return list({pair.id: pair for part in found for pair in part}.values())


def rows_in_conflict(database: Database, batch: Sequence[Memory]) -> set[int]:
    found = open_pairs(database, [memory.row for memory in batch])
    return {row for p in found if p.kind in CONFLICTS for row in (p.older_row, p.newer_row)}
