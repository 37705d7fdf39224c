"""Writing what a reader yields to the ledger, in short transactions with their receipts."""

import secrets
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from memory_server import knowledge
from memory_server.access.agents import AGENT
from memory_server.archive.load import checked_record, load_records
from memory_server.ledger import Database, Transaction
from memory_server.ledger.rows import select_memories, to_memory
from memory_server.ledger.tables.imports import import_receipts as receipts
from memory_server.ledger.tables.imports import import_runs
from memory_server.ledger.tables.memories import audiences, memories
from memory_server.ledger.tables.tools import links
from memory_server.records import Memory
from memory_server.tools.manage.links import link, link_key
from plugin_bridge.importers.items import Entry, Item, Job, Link, Record, key_of
from plugin_bridge.importers.twins import Twins

REASON = "import"
BATCH_ITEMS, BATCH_CHARS = 500, 1_000_000
_FOLLOWED = ("content", "title", "memory_type", "weight", "confidence", "status", "visibility")
# How undo finds an export's rows that do not go with a memory.
_FOUND_BY = {
    "documents": ("id", "updated_at"),
    "proposals": ("id",),
    "declarations": ("audience_id", "entity_id"),
    "edges": ("audience_id", "entity_id", "other_id"),
}


def batches(entries: Iterable[Entry]) -> Iterator[list[Any]]:
    """Each holds entries of one class."""
    for _, alike in groupby(entries, type):
        batch, chars = [], 0
        for entry in alike:
            batch.append(entry)
            chars += len(entry.memory.content) if isinstance(entry, Item) else 0
            chars += entry.size if isinstance(entry, Record) else 0
            if len(batch) == BATCH_ITEMS or chars > BATCH_CHARS:
                yield batch
                batch, chars = [], 0
        if batch:
            yield batch


@contextmanager
def request(connection: Connection, run_id: str) -> Iterator[Transaction]:
    """One batch of the feed. Several share a commit, since a store takes a session at a time."""
    transaction = Transaction(connection, REASON, run_id, None, [knowledge.Upkeep()])
    yield transaction
    transaction.publish()


def _digest(memory: Memory) -> str:
    return key_of(*(getattr(memory, name) for name in _FOLLOWED), memory.metadata)


class Writer:
    def __init__(self, database: Database, job: Job, kind: str, *, dry_run: bool) -> None:
        self.database, self.job, self.kind, self.dry_run = database, job, kind, dry_run
        self.run_id = secrets.token_hex(4)
        self.started_at = time.time()
        self.counts: Counter[str] = Counter()
        self.namespaces: Counter[str] = Counter()
        self.recorded = False
        self._fleet_of = cache(self._home_fleet)

    def write(self, batch: Sequence[Any]) -> None:
        self._receipts: dict[str, dict[str, Any]] = {}
        if isinstance(batch[0], Item):
            batch = [self._prepared(item) for item in batch if item.memory.content]
        if not batch:
            return
        steps: dict[type, Any] = {Item: self._items, Link: self._links, Record: self._records}
        with self.database.snapshot() if self.dry_run else self.database.write() as connection:
            steps[type(batch[0])](connection, batch)
            if self.dry_run:
                return
            if self._receipts:
                connection.execute(delete(receipts).where(receipts.c.key.in_(self._receipts)))
                connection.execute(insert(receipts), list(self._receipts.values()))
            self._record_run(connection, "unfinished")

    def finish(self) -> None:
        if self.recorded:
            with self.database.write() as connection:
                self._record_run(connection, "done")

    def _record_run(self, connection: Connection, state: str) -> None:
        done = {"added": self.counts["added"], "updated": self.counts["updated"], "state": state}
        if self.recorded:
            connection.execute(update(import_runs).filter_by(id=self.run_id).values(done))
        elif done["added"] or done["updated"]:
            path = str(self.job.path).encode(errors="replace").decode()
            about = {"kind": self.kind, "path": path, "started_at": self.started_at}
            connection.execute(insert(import_runs), {"id": self.run_id, **about, **done})
            self.recorded = True

    def _home_fleet(self, agent_id: str | None) -> str | None:
        found = self.database.read(AGENT, {"tenant": self.job.tenant, "agent": agent_id})
        return (found[0].fleet_id or None) if found else None

    def _prepared(self, item: Item) -> Item:
        memory = item.memory
        memory.source, memory.run_id = f"import:{self.kind}", self.run_id
        memory.fleet_id = self._fleet_of(memory.agent_id)
        memory.created_at = memory.occurred_at
        return item

    def _receipt(self, key: str, tenant: str, namespace: str, **fields: Any) -> None:
        place = {"key": key, "tenant": tenant, "namespace": namespace}
        empty = dict.fromkeys(("memory_row", "digest", "twin", "target"))
        self._receipts[key] = empty | place | {"run_id": self.run_id, "undone": False} | fields

    def _receipt_for(self, item: Item, digest: str, row: int, run_id: str | None) -> None:
        about = {"memory_row": row, "digest": digest, "twin": item.twin, "run_id": run_id}
        self._receipt(item.key, item.memory.tenant, item.memory.namespace, **about)

    def _held(self, connection: Connection, keys: Iterable[str]) -> dict[str, Any]:
        found = connection.execute(select(receipts).where(receipts.c.key.in_(set(keys))))
        return {receipt.key: receipt for receipt in found}

    def _memory(self, connection: Connection, receipt: Any) -> Memory | None:
        if receipt is None:
            return None
        row = connection.execute(select_memories(memories.c.row == receipt.memory_row)).first()
        return None if row is None else to_memory(row)

    def _count_added(self, namespace: str) -> None:
        self.counts["added"] += 1
        self.namespaces[namespace] += 1

    def _items(self, connection: Connection, batch: Sequence[Item]) -> None:
        items = {item.key: item for item in batch}
        held = self._held(connection, items)
        twins = Twins(connection, [i for i in batch if i.key not in held or held[i.key].undone])
        named = self._by_external_id(connection, [i.memory for i in batch if i.key not in held])
        self.counts["already there"] += len(batch) - len(items)
        new: list[tuple[Item, str]] = []
        for key, item in items.items():
            memory, receipt, digest = item.memory, held.get(key), _digest(item.memory)
            if receipt and not receipt.undone:
                if receipt.digest == digest:
                    self.counts["already there"] += 1
                else:
                    self._follow(connection, item, digest, receipt)
                continue
            name = (memory.namespace, memory.external_id)
            namesake = named.get(name) if memory.external_id else None
            if namesake and namesake.row and _same_message(namesake, memory):  # captured live
                self._receipt_for(item, digest, namesake.row, None)
                self.counts["already there"] += 1
                continue
            if twins.hold(item) or (self.dry_run and self.job.tally.count(f"dry {key}") > 1):
                self.counts["already there"] += 1
                continue
            twins.add(item)
            self._count_added(memory.namespace)
            if self._memory(connection, receipt):
                self._follow(connection, item, digest, receipt)
                continue
            if namesake or receipt:  # an id that another message has must not overwrite it
                memory.external_id = None
            named.setdefault(name, memory)
            new.append((item, digest))
        if not self.dry_run:
            self._add(connection, new)

    def _by_external_id(
        self, connection: Connection, said: Sequence[Memory]
    ) -> dict[tuple[str, str | None], Memory]:
        statement = select_memories(
            memories.c.tenant == self.job.tenant,
            memories.c.namespace.in_({memory.namespace for memory in said}),
            memories.c.external_id.in_({memory.external_id for memory in said} - {None}),
        )
        return {
            (m.namespace, m.external_id): m for m in map(to_memory, connection.execute(statement))
        }

    def _add(self, connection: Connection, new: Sequence[tuple[Item, str]]) -> None:
        sessions: dict[tuple[str | None, ...], list[Memory]] = {}
        for memory in (item.memory for item, _ in new):
            if memory.role is None:
                given = ("memory_type", "weight", *(["title"] if memory.title else []))
                knowledge.enrich(None, memory, given)
            place = (memory.namespace, memory.agent_id, memory.session_id)
            sessions.setdefault(place, []).append(memory)
        for session in sessions.values():
            with request(connection, self.run_id) as transaction:
                transaction.add(session)
        for item, digest in new:
            self._receipt_for(item, digest, item.memory.row, self.run_id)

    def _follow(self, connection: Connection, item: Item, digest: str, receipt: Any) -> None:
        """Give a memory its source's new state, or bring back one whose run was undone."""
        old, memory = self._memory(connection, receipt), item.memory
        if old is None or (old.deleted_at and not receipt.undone):
            self.counts["left forgotten"] += 1
            return
        self.counts["updated"] += not receipt.undone
        if self.dry_run:
            return
        fields = {name: getattr(memory, name) for name in _FOLLOWED}
        fields |= {"title": memory.title or old.title, "metadata": old.metadata | memory.metadata}
        fields["occurred_at"] = memory.occurred_at or old.occurred_at
        if old.visibility == "scope_agent":  # an import never widens who reads it
            del fields["visibility"]
        elif memory.visibility == "scope_agent":
            fields["agent_id"] = memory.agent_id
        with request(connection, self.run_id) as transaction:
            transaction.update(old, REASON, **fields)
            if receipt.undone:
                transaction.restore(old)
        self._receipt_for(item, digest, old.row, self.run_id if receipt.undone else receipt.run_id)

    def _links(self, connection: Connection, batch: Sequence[Link]) -> None:
        held = self._held(connection, (k for e in batch for k in (e.key, e.source, e.target)))
        for edge in batch:
            source, target = (
                self._memory(connection, held.get(k)) for k in (edge.source, edge.target)
            )
            if edge.key in held and not held[edge.key].undone:
                self.counts["already there"] += 1
            elif self.dry_run:
                self.counts["added"] += 1
            elif source and target:
                with request(connection, self.run_id) as transaction:
                    transaction.now = edge.created_at or transaction.now
                    about: dict[str, Any] = {"evidence": edge.evidence, "by": edge.by}
                    link(transaction, source, target, edge.kind, weight=edge.weight, **about)
                found_by = [links.name, link_key(source, target, edge.kind)]
                self._receipt(edge.key, source.tenant, source.namespace, target=found_by)
                self.counts["added"] += 1

    def _records(self, connection: Connection, batch: Sequence[Record]) -> None:
        ids = {r.line: str(r.values.get("id")) for r in batch if r.values.get("record") == "memory"}
        keys = {record.line: _record_key(record.values) for record in batch}
        held = self._held(connection, keys.values())
        fresh = []
        for record in batch:
            receipt = held.get(keys[record.line])
            if receipt and not receipt.undone:
                self.counts["already there"] += 1
            elif old := self._memory(connection, receipt):
                self._count_added(old.namespace)
                if not self.dry_run:
                    with request(connection, self.run_id) as transaction:
                        transaction.restore(old)
                    self._receipt(key_of(old.id), old.tenant, old.namespace, memory_row=old.row)
            else:
                fresh.append((record.line, record.values))
        if self.dry_run:
            there = set(
                connection.scalars(select(memories.c.id).where(memories.c.id.in_(ids.values())))
            )
            for line, values in fresh:
                with self.job.reading(self.job.path, line):
                    checked = checked_record(values)
                    if line in ids and ids[line] not in there:
                        self._count_added(checked["namespace"])
                    else:
                        self.counts["already there" if line in ids else "other records"] += 1
        else:
            for _, session in groupby(fresh, lambda each: each[1].get("session_id")):
                self._load(connection, list(session))

    def _load(self, connection: Connection, records: list[tuple[int, dict[str, Any]]]) -> None:
        with request(connection, self.run_id) as transaction:
            loaded = load_records(transaction, records)
        for line, message in loaded.problems:
            self.job.problem(self.job.path, line, message)
        self.counts.update({"added": loaded.others, "already there": loaded.present})
        for memory in loaded.memories:
            self._count_added(memory.namespace)
            self._receipt(key_of(memory.id), memory.tenant, memory.namespace, memory_row=memory.row)
        for table, row in loaded.rows:
            if table in _FOUND_BY and not row.get("memory_row"):
                target = _target(table, row)
                self._receipt(key_of(target), *_place_of(connection, row), target=target)


def _target(table: str, row: dict[str, Any]) -> list[Any]:
    return [table, {name: row.get(name) for name in _FOUND_BY[table]}]


def _record_key(values: dict[str, Any]) -> str:
    """Of the receipt that keeps an export's record from returning once it is deleted."""
    if (kind := values.get("record")) in ("document", "proposal"):
        return key_of(_target(f"{kind}s", values))
    return key_of(str(values.get("id"))) if kind == "memory" else ""


def _place_of(connection: Connection, row: dict[str, Any]) -> Sequence[str]:
    if "audience_id" not in row:
        return row["tenant"], row["namespace"]
    place = select(audiences.c.tenant, audiences.c.namespace).filter_by(id=row["audience_id"])
    return connection.execute(place).one()


def _same_message(one: Memory, other: Memory) -> bool:
    together = one.session_id == other.session_id or one.occurred_at == other.occurred_at
    return together and one.content == other.content
