"""Writing the records of Memdock's own export."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, select

from memory_server.archive.importing.items import Record, key_of
from memory_server.archive.importing.run import Run, run_transaction
from memory_server.archive.load import checked_record, load_records, outdated_ids
from memory_server.ledger.tables.memories import audiences, memories

# How undo finds an export's rows that do not go with a memory.
_FOUND_BY = {
    "documents": ("id", "updated_at"),
    "proposals": ("id",),
    "declarations": ("audience_id", "entity_id"),
    "edges": ("audience_id", "entity_id", "other_id"),
}


def write_records(run: Run, batch: Sequence[Record]) -> None:
    keys = [_record_key(record.values) for record in batch]
    held = run.held(keys)
    fresh = []
    for record, key in zip(batch, keys, strict=True):
        receipt = held.get(key)
        if receipt and not receipt.undone:
            run.counts["already there"] += 1
        elif old := run.memory_of(receipt):
            run.count_added(old.namespace)
            if not run.dry_run:
                with run_transaction(run.connection, run.id) as transaction:
                    transaction.restore(old)
                run.receipt(key_of(old.id), old.tenant, old.namespace, memory_row=old.row)
        else:
            fresh.append((record.line, record.values))
    run.outdated |= outdated_ids(run.connection, [record.values for record in batch])
    if run.dry_run:
        ids = {line: str(each.get("id")) for line, each in fresh if each.get("record") == "memory"}
        there = set(
            run.connection.scalars(select(memories.c.id).where(memories.c.id.in_(ids.values())))
        )
        for line, values in fresh:
            with run.job.reading(run.job.path, line):
                checked = checked_record(values)
                if line in ids and ids[line] not in there and ids[line] not in run.outdated:
                    run.count_added(checked["namespace"])
                else:
                    run.counts["already there" if line in ids else "other records"] += 1
    else:
        for _, session in groupby(fresh, lambda each: each[1].get("session_id")):
            _load(run, list(session))


def _load(run: Run, records: list[tuple[int, dict[str, Any]]]) -> None:
    with run_transaction(run.connection, run.id) as transaction:
        loaded = load_records(transaction, records, run.outdated)
    for line, message in loaded.problems:
        run.job.problem(run.job.path, line, message)
    run.counts.update({"added": loaded.others, "already there": loaded.present})
    for memory in loaded.memories:
        run.count_added(memory.namespace)
        run.receipt(key_of(memory.id), memory.tenant, memory.namespace, memory_row=memory.row)
    for table, row in loaded.rows:
        if table in _FOUND_BY and not row.get("memory_row"):
            target = [table, {name: row.get(name) for name in _FOUND_BY[table]}]
            key = key_of(table, row.get("id") or target)
            run.receipt(key, *_place_of(run.connection, row), target=target)


def _record_key(values: dict[str, Any]) -> str:
    """Make the key of the receipt that keeps an export's record from returning once deleted."""
    if (kind := values.get("record")) in ("document", "proposal"):
        return key_of(f"{kind}s", values.get("id"))
    return key_of(str(values.get("id"))) if kind == "memory" else ""


def _place_of(connection: Connection, row: dict[str, Any]) -> Sequence[str]:
    if "audience_id" not in row:
        return row["tenant"], row["namespace"]
    place = select(audiences.c.tenant, audiences.c.namespace).filter_by(id=row["audience_id"])
    return connection.execute(place).one()
