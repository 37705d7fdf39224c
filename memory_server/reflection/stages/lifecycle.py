"""Expiry, archival and purging. Age alone takes nothing out of recall."""

from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, and_, exists, false, func, or_, true

from memory_server.core.records import DAY, Memory
from memory_server.forgetting.stand_ins import IS_HIDDEN
from memory_server.ledger.rows import LIVE
from memory_server.ledger.tables.memories import derivations, memories, revisions
from memory_server.ledger.tables.reflection import journal, scores
from memory_server.reflection.changes import Change, Purge, SetStatus
from memory_server.reflection.run import Run
from memory_server.reflection.scoring import idle_days

IMPORTANT = 0.5
LIGHT_WEIGHT, STALE_DAYS = 0.3, 90

_column = memories.c


def _journalled(kind: str, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(journal.c.memory_row == _column.row, journal.c.kind == kind, *conditions)


def _first_time(run: Run, kind: str) -> ColumnElement[bool]:
    """Match memories that never had this change. A rescan does not count those that were undone."""
    return ~(_journalled(kind, ~journal.c.undone) if run.rescan else _journalled(kind))


def _if_automated(run: Run, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return and_(LIVE, *conditions) if run.tenant.lifecycle.lifecycle_automation_enabled else false()


def past_their_date(run: Run) -> ColumnElement[bool]:
    """Select the memories past an end date, which only a caller can have given."""
    return _if_automated(
        run,
        or_(_column.expires_at <= run.now, _column.valid_until <= run.now),
        _column.status.not_in(("outdated", "cancelled")),
        true() if run.rescan else ~_journalled("expiry", journal.c.undone.is_(True)),
    )


def expire(run: Run, batch: Sequence[Memory]) -> Iterator[Change]:
    for memory in batch:
        run.retired.add(memory.row)
        yield SetStatus("expiry", memory, detail={"status": "outdated"})


def may_fade(run: Run) -> ColumnElement[bool]:
    """Select what may be archived. That happens once, so a memory that was brought back stays."""
    importance = _column.weight + func.coalesce(scores.c.appraisal + scores.c.reinforcement, -1)
    return _if_automated(
        run,
        _column.status == "active",
        ~_column.pinned,
        _column.occurred_at < run.now - DAY,
        or_(_column.weight < LIGHT_WEIGHT, importance < IMPORTANT),
        _first_time(run, "archival"),
    )


def archive(run: Run, batch: Sequence[Memory]) -> Iterator[Change]:
    for memory, score, now, _ in run.assessed(batch):
        faded = now.importance < IMPORTANT and now.decayed < run.settings.archive_threshold_score
        unused = not memory.recall_count and idle_days(memory, run.now) > STALE_DAYS
        if not score.promoted and (faded or (unused and memory.weight < LIGHT_WEIGHT)):
            yield SetStatus("archival", memory, detail={"status": "archived", "score": now.decayed})


def recalled_since_archival(run: Run) -> ColumnElement[bool]:
    archived_before = exists().where(
        revisions.c.memory_row == _column.row,
        revisions.c.reason == "archival",
        revisions.c.at < _column.last_recalled_at,
    )
    return _if_automated(
        run,
        _column.status == "archived",
        _column.last_recalled_at.is_not(None),
        archived_before,
        _first_time(run, "revival"),
    )


def revive(run: Run, batch: Sequence[Memory]) -> Iterator[Change]:
    return (SetStatus("revival", memory, detail={"status": "active"}) for memory in batch)


def past_retention(run: Run) -> ColumnElement[bool]:
    """Select the deleted memories that are due to be purged. Purging would take along a derived
    memory that someone restored, so its source stays. So does a reply that was hidden as a repeat,
    since nobody asked to delete it."""
    days = run.tenant.lifecycle.memory_retention_days
    made = memories.alias()
    supports = exists().where(
        derivations.c.source_row == _column.row,
        made.c.row == derivations.c.memory_row,
        made.c.deleted_at.is_(None),
    )
    return and_(_column.deleted_at < run.now - days * DAY, ~supports, ~IS_HIDDEN)


def purge(run: Run, batch: Sequence[Memory]) -> Iterator[Change]:
    return (Purge("purge", memory) for memory in batch)
