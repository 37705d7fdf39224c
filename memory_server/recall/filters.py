"""Which memories a question may return, as conditions on the ledger."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, and_, bindparam, case, func, or_, select

from memory_server.core.records import Memory
from memory_server.knowledge.conflicts.pairs import OPEN_CONFLICTS
from memory_server.ledger import Ledger
from memory_server.ledger.prepared import Prepared
from memory_server.ledger.rows import LIVE, chunks, select_memories, unindexed
from memory_server.ledger.tables.knowledge import pairs
from memory_server.ledger.tables.memories import memories

_column = memories.c
_UNEXPIRED = or_(_column.expires_at.is_(None), _column.expires_at > bindparam("now"))
CURRENT = and_(_column.status != "outdated", _UNEXPIRED)
_READABLE = and_(LIVE, _column.audience_id.in_(bindparam("audiences")))
_LOOKUPS = {
    key: select_memories(_column[key].in_(bindparam("keys")), LIVE) for key in ("row", "id")
}
_USUAL_LOOKUPS = {key: Prepared(lookup.where(CURRENT)) for key, lookup in _LOOKUPS.items()}


def has_status(status: str) -> ColumnElement[bool]:
    """Match memories by status. Those in an open conflict keep their own, so that no filter loses
    them, and match "conflicted" too."""
    if status != "conflicted":
        return _column.status == status
    sides = (OPEN_CONFLICTS.with_only_columns(side) for side in pairs.c["older_row", "newer_row"])
    return or_(_column.status == status, *(_column.row.in_(side) for side in sides))


@dataclass(frozen=True, slots=True)
class Filters:
    """Conditions on a recall. With none set, all passes but the deleted, outdated and expired."""

    valid_at: float | None = None
    session_id: str | None = None
    agent_id: str | None = None  # the author
    memory_type: str | None = None
    status: str | None = None

    def __bool__(self) -> bool:
        return self != NO_FILTERS

    def load(
        self, ledger: Ledger, audience_ids: Collection[int], key: str, keys: Collection[object]
    ) -> list[Memory]:
        """The memories with these rows or ids that pass."""
        lookup = _LOOKUPS[key].where(*self._conditions()) if self else _USUAL_LOOKUPS[key]
        return [
            memory
            for part in chunks(keys)
            for memory in ledger.find(lookup, {"keys": part, "now": self._now()})
            if memory.audience_id in audience_ids
        ]

    def rows(self, ledger: Ledger, audience_ids: Sequence[int]) -> list[int]:
        passing = select(_column.row).where(_READABLE, *self._conditions())
        values = {"audiences": audience_ids, "now": self._now()}
        return [row for (row,) in ledger.database.read(passing, values)]

    def _now(self) -> float:
        return time.time() if self.valid_at is None else self.valid_at

    def _conditions(self) -> list[ColumnElement[bool]]:
        exact = ("session_id", "agent_id", "memory_type")
        conditions = [_column[name] == value for name in exact if (value := getattr(self, name))]
        if self.status:
            conditions.append(has_status(self.status))
        if self.valid_at is None:
            current = _UNEXPIRED if self.status else CURRENT
            return conditions if self.status == "outdated" else [*conditions, current]
        # A message holds from when it was said; a fact with no bounds always holds.
        said_at = case((_column.role.is_not(None), _column.occurred_at))
        conditions += [
            func.coalesce(_column.valid_from, said_at, self.valid_at) <= self.valid_at,
            func.coalesce(_column.valid_until, self.valid_at + 1) > self.valid_at,
            _UNEXPIRED,
        ]
        if not self.status:
            conditions.append(or_(_column.status != "outdated", _column.valid_until.is_not(None)))
        return conditions


NO_FILTERS = Filters()


def outdated_copies(ledger: Ledger, rows: Collection[int]) -> list[int]:
    """Outdated rows of the same audience and text as one of these, such as collapsed repeats."""
    given = memories.alias()
    copies = (
        select(_column.row)
        .join(given, given.c.content_hash == _column.content_hash)
        .where(given.c.row.in_(rows), _column.status == "outdated")
        .where(unindexed(given.c.audience_id) == unindexed(_column.audience_id))
    )
    return [row for (row,) in ledger.database.read(copies)]
