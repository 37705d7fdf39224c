"""Typed links between two memories."""

from collections.abc import Collection
from typing import Literal

from sqlalchemy import bindparam, delete, insert, or_, select

from memory_server.access import Access
from memory_server.core.errors import InvalidArguments
from memory_server.core.records import Memory, iso_time
from memory_server.ledger import Ledger, Transaction
from memory_server.ledger.tables.tools import links
from memory_server.operations.memories.shapes import Json, preview
from memory_server.text.secrets import redact

LinkKind = Literal[
    "similar_to",
    "contradicts",
    "extends",
    "part_of",
    "depends_on",
    "causes",
    "follows",
    "derives_from",
    "exemplifies",
    "supersedes",
    "consolidates",
    "contextualizes",
]
SYMMETRIC = ("similar_to", "contradicts")
_MOST = 500

_TOUCHING = (
    select(links)
    .where(or_(links.c.from_row.in_(bindparam("rows")), links.c.to_row.in_(bindparam("rows"))))
    .order_by(links.c.weight.desc(), links.c.created_at)
    .limit(_MOST)
)


def link_key(source: Memory, target: Memory, kind: str) -> dict[str, int | str]:
    ends = [source.row, target.row]
    if kind in SYMMETRIC:
        ends.sort()
    return {"from_row": ends[0], "to_row": ends[1], "kind": kind}


def link(
    transaction: Transaction,
    source: Memory,
    target: Memory,
    kind: str,
    weight: float,
    evidence: str | None,
    by: str | None,
) -> None:
    """Link two memories. Doing it again in the same way replaces the weight and the evidence."""
    if source.row == target.row:
        raise InvalidArguments("target_id: a memory cannot be linked to itself")
    unlink(transaction, source, target, kind)
    about = {"weight": weight, "evidence": evidence and redact(evidence), "created_by": by}
    row = {**link_key(source, target, kind), **about, "created_at": transaction.now}
    transaction.connection.execute(insert(links), row)


def unlink(transaction: Transaction, source: Memory, target: Memory, kind: str) -> bool:
    removal = delete(links).filter_by(**link_key(source, target, kind))
    return bool(transaction.connection.execute(removal).rowcount)


def linked_rows(ledger: Ledger, rows: Collection[int]) -> set[int]:
    """The far ends of these memories' links, unchecked."""
    if not rows:
        return set()
    found = ledger.database.read(_TOUCHING, {"rows": list(rows)})
    return {each.to_row if each.from_row in rows else each.from_row for each in found}


def links_of(access: Access, memory: Memory) -> list[Json]:
    """List a memory's links whose far end the caller may read, the strongest first."""
    found = access.ledger.database.read(_TOUCHING, {"rows": [memory.row]})
    far_rows = [each.to_row if each.from_row == memory.row else each.from_row for each in found]
    far = access.ledger.by_rows(far_rows)
    return [
        {
            "kind": each.kind,
            "direction": _direction(each.kind, outgoing=row == each.to_row),
            "memory_id": far[row].id,
            "content_preview": preview(far[row]),
            "weight": each.weight,
            "evidence": each.evidence,
            "created_by": each.created_by,
            "created_at": iso_time(each.created_at),
        }
        for each, row in zip(found, far_rows, strict=True)
        if row in far and access.permits("read", far[row])
    ]


def _direction(kind: str, *, outgoing: bool) -> str:
    if kind in SYMMETRIC:
        return "both"
    return "out" if outgoing else "in"
