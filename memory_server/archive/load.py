"""Reading an export back. What is there already is left as it is, so it is safe to repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, Field, create_model
from sqlalchemy import JSON, Connection, Table, UniqueConstraint, delete, insert, select

from memory_server.archive.format import PLACE, TABLES, exported_columns, field_name, refers_to
from memory_server.capture.write import write_memories
from memory_server.core.errors import InvalidArguments
from memory_server.core.records import Memory, Visibility
from memory_server.forgetting.tombstones import Purged
from memory_server.ledger import Transaction
from memory_server.ledger.migrations.preferences import carry_over
from memory_server.ledger.rows import select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.tables.proposals import proposal_sources, proposals
from memory_server.ledger.tables.tombstones import tombstones
from memory_server.operation import validate
from memory_server.text.secrets import redact_json

Values = dict[str, Any]


class Place(BaseModel):
    tenant: str
    namespace: str
    visibility: Visibility
    owner: str


class Preference(BaseModel):
    """A record that release 0.1.0 wrote. It is read as a mark on a fact."""

    memory_id: str
    content_hash: str
    subject: str
    key: str
    sentence: str
    on_answers: bool
    edited: bool


@dataclass
class Loaded:
    memories: list[Memory] = field(default_factory=list)
    others: int = 0  # records added that are not memories
    rows: list[tuple[str, Values]] = field(default_factory=list)  # those, with their tables
    present: int = 0
    problems: list[tuple[int, str]] = field(default_factory=list)  # by line number


@cache
def _model(record: str) -> type[BaseModel]:
    special: Values = {
        "visibility": Visibility,
        "metadata": dict[str, Any],
        "occurred_at": Annotated[float, Field(gt=-6e9, lt=3.3e10)],
        "utc_offset": Annotated[int, Field(gt=-86400, lt=86400)],
    }
    fields: Values = {}
    for column in exported_columns(TABLES[record]):
        kind: Any = Any if isinstance(column.type, JSON) else column.type.python_type
        kind = {"memories": str, "audiences": Place}.get(refers_to(column) or "", kind)
        kind = special.get(column.name, kind)
        fields[field_name(column)] = (kind | None, None) if column.nullable else (kind, ...)
    return create_model(record, **fields)


def checked_record(record: Values) -> Values:
    if record.get("record") == "preference":
        return validate(Preference, record).model_dump()
    if (kind := str(record.get("record"))) not in TABLES:
        raise InvalidArguments(f"record: must be one of {', '.join(TABLES)}")
    return validate(_model(kind), record).model_dump()


def outdated_ids(connection: Connection, records: Sequence[Values]) -> set[str]:
    """Find the memories among an export's records that were reworded or removed here since."""
    texts = {str(r.get("id")): r.get("content") for r in records if r.get("record") == "memory"}
    held = select(*memories.c["id", "content", "deleted_at"]).where(memories.c.id.in_(texts))
    purged = select(tombstones.c.memory_id).where(tombstones.c.memory_id.in_(texts))
    return set(connection.scalars(purged)) | {
        id_
        for id_, content, deleted_at in connection.execute(held)
        if deleted_at or (content != texts[id_] and content != redact_json(texts[id_]))
    }


def load_records(
    transaction: Transaction, records: Sequence[tuple[int, Values]], outdated: set[str]
) -> Loaded:
    """Add a few thousand records of an export at most, each given with its line number.
    What stands on a memory in `outdated` is passed over, and purged ones are added to that set."""
    loaded = Loaded()
    by_kind: dict[str, list[tuple[int, Values]]] = {kind: [] for kind in (*TABLES, "preference")}
    for line, record in records:
        try:
            values = checked_record(record)
            by_kind[record["record"]].append((line, values))
        except InvalidArguments as error:
            loaded.problems.append((line, error.message))
    preferences = [values for _, values in by_kind.pop("preference")]
    for kind, numbered in by_kind.items():
        if numbered:
            table = TABLES[kind]
            names = [field_name(c) for c in table.c if refers_to(c) == "memories"]
            names += ["id"] if table is memories else []
            current = [each for each in numbered if outdated.isdisjoint(map(each[1].get, names))]
            loaded.present += len(numbered) - len(current)
            if table is proposal_sources:
                _withdraw(transaction, [v for _, v in numbered if v["memory_id"] in outdated])
            rows = _with_local_keys(transaction, table, current, loaded)
            new = _not_yet_there(transaction, table, rows)
            loaded.present += len(rows) - len(new)
            if table is memories:
                offered = [Memory(**row) for row in new]
                purged = Purged(transaction.connection, offered)
                outdated.update(memory.id for memory in offered if purged.holds(memory))
                loaded.memories = [memory for memory in offered if memory.id not in outdated]
                loaded.present += len(offered) - len(loaded.memories)
                write_memories(transaction, loaded.memories)
            elif new:
                transaction.connection.execute(insert(table), redact_json(new))
                loaded.others += len(new)
                loaded.rows += [(table.name, row) for row in new]
                for audience_id in {row.get("audience_id") for row in new}:
                    transaction.revise(audience_id or 0)
    if preferences:
        added = _load_preferences(transaction, preferences, outdated)
        loaded.others += added
        loaded.present += len(preferences) - added
    return loaded


def _load_preferences(transaction: Transaction, records: list[Values], outdated: set[str]) -> int:
    named = {record["memory_id"] for record in records} - outdated
    held = {m.id: m for m in transaction.find(select_memories(memories.c.id.in_(named)))}
    for memory in held.values():
        transaction.revise(memory.audience_id)
    known = (record for record in records if record["memory_id"] in held)
    statements = [record | {"memory_row": held[record["memory_id"]].row} for record in known]
    return carry_over(transaction.connection, statements)


def _withdraw(transaction: Transaction, citations: Sequence[Values]) -> None:
    """Take back the proposals that this import brought, and that quote an outdated memory."""
    for citation in citations:
        cited = select(proposal_sources).filter_by(proposal_id=citation["proposal_id"])
        cited = cited.join(memories).where(memories.c.id == citation["memory_id"])
        brought = proposals.c.id == citation["proposal_id"], ~cited.exists()
        transaction.connection.execute(delete(proposals).where(*brought))


def _with_local_keys(
    transaction: Transaction, table: Table, numbered: list[tuple[int, Values]], loaded: Loaded
) -> list[Values]:
    """Turn ids into this ledger's rows. A record that refers to nothing here is reported."""
    for column in filter(refers_to, exported_columns(table)):
        name, [key] = field_name(column), column.foreign_keys
        local: dict[Any, Any] = {}
        if refers_to(column) != "audiences":
            public = key.column.table.c.id
            named = {values[name] for _, values in numbered}
            found = select(public, key.column).where(public.in_(named))
            local = dict(transaction.connection.execute(found).all())
        known = []
        for line, values in numbered:
            given = values.pop(name)
            if isinstance(given, dict):
                values[column.name] = transaction.audience_at(tuple(given[part] for part in PLACE))
            elif given is None or given in local:
                values[column.name] = local.get(given)
            else:
                loaded.problems.append((line, f"{name}: refers to a record that is not there"))
                continue
            known.append((line, values))
        numbered = known
    return [values for _, values in numbered]


def _not_yet_there(transaction: Transaction, table: Table, rows: list[Values]) -> list[Values]:
    for names in _identities(table):
        columns = [table.c[name] for name in names]
        lookups = [c for c in columns if c.foreign_keys and not c.nullable]
        lookup = (lookups or [c for c in columns if c.name == "entity_id"] or columns)[-1]
        same = select(*columns).where(lookup.in_({row[lookup.name] for row in rows} - {None}))
        if "tenant" in names:
            same = same.where(table.c.tenant.in_({row["tenant"] for row in rows}))
        if "namespace" in names:
            same = same.where(table.c.namespace.in_({row["namespace"] for row in rows}))
        seen = {repr(tuple(row)) for row in transaction.connection.execute(same)}
        new = []
        for row in rows:
            identity = repr(tuple(row[name] for name in names))
            if identity not in seen or row[lookup.name] is None:
                seen.add(identity)
                new.append(row)
        rows = new
    return rows


def _identities(table: Table) -> list[list[str]]:
    """The sets of columns that tell a row from any other; all of them where none is unique."""
    unique = [each.columns for each in table.constraints if isinstance(each, UniqueConstraint)]
    unique += [index.columns for index in table.indexes if index.unique]
    if table.autoincrement_column is None:
        unique.append(table.primary_key.columns)
    names = [[str(column.name) for column in each] for each in unique]
    return names or [[str(column.name) for column in exported_columns(table)]]
