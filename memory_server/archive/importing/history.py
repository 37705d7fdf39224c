"""Listing runs, and taking one back."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import delete, func, select, update

from memory_server.archive.importing.run import REASON, UNDONE, run_transaction
from memory_server.core.errors import NotFound
from memory_server.core.records import Memory
from memory_server.forgetting.stand_ins import other_versions
from memory_server.ledger import Database, Transaction
from memory_server.ledger.rows import LIVE, chunks, select_memories
from memory_server.ledger.tables.imports import import_receipts as receipts, import_runs
from memory_server.ledger.tables.memories import memories, revisions
from memory_server.schema import whole_schema

_BATCH = 100


def list_runs(database: Database) -> Sequence[Any]:
    return database.read(select(import_runs).order_by(import_runs.c.started_at.desc()))


def undo(database: Database, run_id: str, *, dry_run: bool = False) -> tuple[int, int]:
    """Take back an import, and count its additions and updates. It is safe to interrupt."""
    if not database.read(select(import_runs).filter_by(id=run_id)):
        raise NotFound("There is no such run; `memdock import --runs` lists them")
    ours = (receipts.c.run_id == run_id, ~receipts.c.undone)
    edits = select(revisions.c.id).filter_by(run_id=run_id, reason=REASON)
    edited = [each.id for each in database.read(edits.order_by(revisions.c.id.desc()))]
    if dry_run:
        return database.read(select(func.count()).where(*ours))[0][0], len(edited)
    removed = reverted = 0
    for part in chunks(edited, _BATCH):
        with database.write() as connection, run_transaction(connection, run_id) as transaction:
            reverted += sum(_revert(transaction, revision) for revision in part)
    tables = whole_schema().tables
    while batch := database.read(select(receipts).where(*ours).limit(_BATCH)):
        with database.write() as connection, run_transaction(connection, run_id) as transaction:
            rows = [receipt.memory_row for receipt in batch]
            live = _live_versions(transaction, rows)
            for memory in live.values():
                transaction.delete(memory, UNDONE)
            for table, columns in (receipt.target for receipt in batch if receipt.target):
                removed += connection.execute(delete(tables[table]).filter_by(**columns)).rowcount
            removed += len(live)
            mark = update(receipts).where(receipts.c.key.in_([each.key for each in batch]))
            connection.execute(mark.values(undone=True))
            # What someone forgot before the undo stays forgotten.
            with_source = select(revisions.c.memory_row).where(
                revisions.c.memory_row.in_(rows),
                revisions.c.run_id == run_id,
                revisions.c.reason == "source changed",
            )
            gone = set(rows) - {None, *live, *connection.scalars(with_source)}
            forgotten = mark.where(receipts.c.memory_row.in_(gone))
            connection.execute(forgotten.values(undone=False, run_id=None))
    with database.write() as connection:
        connection.execute(update(import_runs).filter_by(id=run_id).values(state="undone"))
    return removed, reverted


def _live_versions(transaction: Transaction, rows: Sequence[int]) -> dict[int, Memory]:
    """Load each row's memory if it is live, or else the stand-in for the rest of it."""
    return {
        memory.row: version
        for memory in transaction.find(select_memories(memories.c.row.in_(rows)))
        for version in (other_versions(transaction, memory) if memory.deleted_at else [memory])
        if version.deleted_at is None
    }


def _revert(transaction: Transaction, revision_id: int) -> bool:
    """Put back the fields that nobody has changed since."""
    connection = transaction.connection
    edit = connection.execute(select(revisions).filter_by(id=revision_id)).first()
    found = edit and transaction.find(select_memories(memories.c.row == edit.memory_row, LIVE))
    if not edit or not found:
        return False
    undone = select(import_runs.c.id).filter_by(state="undone")
    since = select(revisions.c.before).where(
        revisions.c.memory_row == edit.memory_row,
        revisions.c.id > edit.id,
        revisions.c.run_id.is_distinct_from(edit.run_id),
        func.coalesce(revisions.c.run_id, "").not_in(undone),
    )
    taken = {name for before in connection.scalars(since) for name in before}
    fields = {name: value for name, value in edit.before.items() if name not in taken}
    if "content" in taken or all(getattr(found[0], n) == value for n, value in fields.items()):
        return False
    transaction.update(found[0], UNDONE, **fields)
    outdated = update(receipts).filter_by(memory_row=edit.memory_row)
    connection.execute(outdated.values(digest=None))
    return True
