"""Writing a source's memories and links, each once however often it is imported."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from sqlalchemy import Connection, select

from memory_server.access.agents import AGENT
from memory_server.archive.importing.items import Item, Link, key_of
from memory_server.archive.importing.outdated import outdated_keys
from memory_server.archive.importing.run import REASON, UNDONE, Run, run_transaction
from memory_server.capture.write import write_memories
from memory_server.core.records import Memory
from memory_server.forgetting.stand_ins import other_versions
from memory_server.forgetting.wordings import earlier_wordings
from memory_server.knowledge.enrichment import enrich
from memory_server.ledger.rows import select_memories, to_memory
from memory_server.ledger.tables.imports import import_receipts as receipts
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.tables.tools import links
from memory_server.operations.memories.links import link, link_key
from memory_server.text.secrets import redact

_SOURCE_FIELDS = ("content", "title", "memory_type", "weight", "confidence", "status", "visibility")


def write_items(run: Run, batch: Sequence[Item]) -> None:
    run.counts["empty"] += sum(not item.memory.content for item in batch)
    batch = [item for item in batch if item.memory.content]
    items = {item.key: item for item in batch}
    held = run.held(items)
    duplicates = Duplicates(
        run.connection, [i for i in batch if i.key not in held or held[i.key].undone]
    )
    named = _by_external_id(run, [i.memory for i in batch if i.key not in held])
    run.counts["already there"] += len(batch) - len(items)
    outdated = outdated_keys(run, list(items.values()), held)
    new: list[tuple[Item, str]] = []
    for key, item in items.items():
        memory, receipt, digest = item.memory, held.get(key), _digest(item.memory)
        if receipt and not receipt.undone:
            if receipt.digest == digest:
                run.counts["already there"] += 1
            else:
                _update_from_source(run, item, digest, receipt)
            continue
        if key in outdated:
            run.counts["left forgotten"] += 1
            continue
        name = (memory.namespace, memory.external_id)
        namesake = named.get(name) if memory.external_id else None
        if namesake and namesake.row and _same_message(namesake, memory):  # captured live
            _receipt_for(run, item, digest, namesake.row, None)
            run.counts["already there"] += 1
            continue
        if duplicates.includes(item) or (run.dry_run and run.job.tally.count(f"dry {key}") > 1):
            run.counts["already there"] += 1
            continue
        duplicates.add(item)
        run.count_added(memory.namespace)
        if run.memory_of(receipt):
            _update_from_source(run, item, digest, receipt)
            continue
        if namesake or receipt:  # an id that another message has must not overwrite it
            memory.external_id = None
        named.setdefault(name, memory)
        new.append((item, digest))
    if not run.dry_run:
        _add(run, new)


def write_links(run: Run, batch: Sequence[Link]) -> None:
    held = run.held(k for e in batch for k in (e.key, e.source, e.target))
    for edge in batch:
        source, target = (run.memory_of(held.get(k)) for k in (edge.source, edge.target))
        if edge.key in held and not held[edge.key].undone:
            run.counts["already there"] += 1
        elif run.dry_run:
            run.counts["added"] += 1
        elif source and target:
            with run_transaction(run.connection, run.id) as transaction:
                transaction.now = edge.created_at or transaction.now
                link(transaction, source, target, edge.kind, edge.weight, edge.evidence, edge.by)
            found_by = [links.name, link_key(source, target, edge.kind)]
            run.receipt(edge.key, source.tenant, source.namespace, target=found_by)
            run.counts["added"] += 1


def _by_external_id(run: Run, said: Sequence[Memory]) -> dict[tuple[str, str | None], Memory]:
    statement = select_memories(
        memories.c.tenant == run.job.tenant,
        memories.c.namespace.in_({memory.namespace for memory in said}),
        memories.c.external_id.in_({memory.external_id for memory in said} - {None}),
    )
    return {
        (m.namespace, m.external_id): m for m in map(to_memory, run.connection.execute(statement))
    }


def _add(run: Run, new: Sequence[tuple[Item, str]]) -> None:
    sessions: dict[tuple[str | None, ...], list[Memory]] = {}
    fleets = {agent: _home_fleet(run, agent) for agent in {item.memory.agent_id for item, _ in new}}
    for memory in (item.memory for item, _ in new):
        memory.source, memory.run_id = f"import:{run.kind}", run.id
        memory.fleet_id, memory.created_at = fleets[memory.agent_id], memory.occurred_at
        if memory.role is None:
            given = ("memory_type", "weight", *(["title"] if memory.title else []))
            enrich(memory, given)
        place = (memory.namespace, memory.agent_id, memory.session_id)
        sessions.setdefault(place, []).append(memory)
    for session in sessions.values():
        with run_transaction(run.connection, run.id) as transaction:
            write_memories(transaction, session)
    for item, digest in new:
        _receipt_for(run, item, digest, item.memory.row, run.id)


def _says_again(item: Item, wording: str) -> bool:
    """Tell whether the source still has an earlier wording, whatever became of its properties."""
    before, _, last = wording.rpartition("\n\n")
    bare = before if all(": " in line for line in last.splitlines()) else wording
    if item.body and redact(item.body) in (wording, bare):
        return True
    return redact(item.memory.content) == wording


def _update_from_source(run: Run, item: Item, digest: str, receipt: Any) -> None:
    """Give a memory its source's new state, or bring back one whose run was undone."""
    old, memory = run.memory_of(receipt), item.memory
    if old is None or (old.deleted_at and not receipt.undone):
        run.counts["left forgotten"] += 1
        return
    run.counts["updated"] += not receipt.undone
    if run.dry_run:
        return
    fields = {name: getattr(memory, name) for name in _SOURCE_FIELDS}
    corrected = earlier_wordings(run.connection, [old.row], but_for=(REASON, UNDONE))[old.row]
    if any(_says_again(item, wording) for wording in corrected):
        del fields["content"]
        memory = replace(memory, title=None)  # which may be made from it
    fields |= {"title": memory.title or old.title, "metadata": old.metadata | memory.metadata}
    fields["occurred_at"] = memory.occurred_at or old.occurred_at
    if old.visibility == "scope_agent":  # an import never widens who reads it
        del fields["visibility"]
    elif memory.visibility == "scope_agent":
        fields["agent_id"] = memory.agent_id
    with run_transaction(run.connection, run.id) as transaction:
        transaction.update(old, REASON, **fields)
        if receipt.undone:
            versions = [old, *other_versions(transaction, old)]  # of a reply, maybe only its rest
            if all(version.deleted_at for version in versions):
                transaction.restore(max(versions, key=lambda m: m.deleted_at or 0))
    _receipt_for(run, item, digest, old.row, run.id if receipt.undone else receipt.run_id)


def _home_fleet(run: Run, agent_id: str | None) -> str | None:
    found = run.database.read(AGENT, {"tenant": run.job.tenant, "agent": agent_id})
    return (found[0].fleet_id or None) if found else None


def _receipt_for(run: Run, item: Item, digest: str, row: int, run_id: str | None) -> None:
    about = {"memory_row": row, "digest": digest, "twin": item.twin, "run_id": run_id}
    run.receipt(item.key, item.memory.tenant, item.memory.namespace, **about)


def _digest(memory: Memory) -> str:
    return key_of(*(getattr(memory, name) for name in _SOURCE_FIELDS), memory.metadata)


def _same_message(one: Memory, other: Memory) -> bool:
    together = one.session_id == other.session_id or one.occurred_at == other.occurred_at
    return together and "".join(one.content.split()) == "".join(other.content.split())


class Duplicates:
    """Tells a note that was moved or copied from another with the same words."""

    def __init__(self, connection: Connection, items: Sequence[Item]) -> None:
        self._known: dict[str | None, list[tuple[str | None, str | None]]] = defaultdict(list)
        alike = (
            select(receipts.c.twin, memories.c.title, memories.c.source_uri)
            .outerjoin(memories, memories.c.row == receipts.c.memory_row)
            .where(receipts.c.twin.in_({item.twin for item in items} - {None}), ~receipts.c.undone)
        )
        for twin, title, uri in connection.execute(alike):
            self._known[twin].append((title, uri))

    def add(self, item: Item) -> None:
        if item.twin:
            self._known[item.twin].append((item.memory.title, item.memory.source_uri))

    def includes(self, item: Item) -> bool:
        """Tell whether a note is here already. A copy keeps its title and a move leaves no file; of
        a purged note neither is known."""
        return any(
            title == item.memory.title or not _file(uri).is_file()
            for title, uri in self._known[item.twin]
        )


def _file(uri: str | None) -> Path:
    return Path(url2pathname(urlsplit(uri or "").path))
