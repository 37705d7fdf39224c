"""Changing memories on a caller's behalf. Each check is made while the write lock is held."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sqlalchemy import select

from memory_server.access import Access
from memory_server.access.audit import audit
from memory_server.access.rules import ADMIN
from memory_server.core.errors import Conflict, InvalidArguments
from memory_server.core.records import Memory
from memory_server.core.versions import Expected, require_unchanged
from memory_server.forgetting.echoes import Echoes, withhold_echoes
from memory_server.forgetting.stand_ins import HIDDEN_FOR
from memory_server.host import Host
from memory_server.ledger.rows import LIVE, select_memories
from memory_server.ledger.tables.memories import derivations, memories
from memory_server.operations.memories.fields import require_ordered
from memory_server.operations.memories.shapes import Status, memory_json
from memory_server.search import SearchIndex


def update(
    access: Access,
    memory_id: str,
    fields: dict[str, Any],
    *,
    merge_metadata: bool = True,
    expected: Expected = None,
) -> Memory:
    if not fields:
        raise InvalidArguments("Give at least one field to change")
    if fields.get("status") == "deleted":
        raise InvalidArguments("status: use op=delete to delete a memory")
    with access.ledger.write(actor=access.agent_id) as transaction:
        old = access.memory(memory_id)
        if merge_metadata and "metadata" in fields:
            fields = {**fields, "metadata": old.metadata | fields["metadata"]}
        access.require("update", old)
        require_unchanged(expected, memory_json(old))
        new = replace(old, **fields)
        access.require("update", new)
        if fields.keys() & {"valid_from", "valid_until"}:
            require_ordered(new.valid_from, new.valid_until)
        audit(transaction.connection, access, "update", "memory", old.id, fields=sorted(fields))
        return transaction.update(old, "edit", **fields)


def hidden_replies(access: Access, memory: Memory) -> list[Memory]:
    """List the replies that are hidden for repeating what a memory no longer says."""
    readable = access.reply_audience_ids()
    hidden = access.ledger.find(HIDDEN_FOR, {"of": [memory.row]})
    return [message for message in hidden if message.audience_id in readable]


def transition(host: Host, access: Access, memory_id: str, status: Status) -> tuple[Memory, Echoes]:
    """Change a memory's status, and return the memory as it was."""
    if status == "deleted":
        return delete(host, access, memory_id)
    with access.ledger.write(actor=access.agent_id) as transaction:
        old = access.memory(memory_id)
        access.require("transition", old)
        transaction.update(old, "transition", status=status)
        change = {"old_status": old.status, "new_status": status}
        audit(transaction.connection, access, "status_update", "memory", old.id, **change)
    return old, Echoes()


def delete(host: Host, access: Access, memory_id: str) -> tuple[Memory, Echoes]:
    """Delete a memory, and return it as it was."""
    with access.ledger.write(actor=access.agent_id) as transaction:
        memory = access.memory(memory_id)
        access.require("delete", memory)
        transaction.delete(memory)
        audit(transaction.connection, access, "delete", "memory", memory.id)
        return memory, withhold_echoes(host.index, transaction, access, [memory])


def delete_many(host: Host, access: Access, memory_ids: Iterable[str]) -> int:
    """Delete memories by id, passing over those that are missing or hidden from the caller."""
    access.require_trust(ADMIN, "delete memories", writing=True)
    return _delete_all(access, access.memories(memory_ids), "bulk_delete", host.index)


def delete_run(access: Access, run_id: str) -> int:
    access.require_trust(ADMIN, "undo an ingest run", writing=True)
    found = access.ledger.find(select_memories(memories.c.run_id == run_id, LIVE))
    return _delete_all(access, found, "ingest_undo")


def _delete_all(
    access: Access, found: Iterable[Memory], reason: str, index: SearchIndex | None = None
) -> int:
    """Delete memories. With the index, withhold the replies that repeat them too."""
    allowed = [memory for memory in found if access.permits("delete", memory)]
    with access.ledger.write(actor=access.agent_id) as transaction:
        for memory in allowed:
            transaction.delete(memory, reason)
        audit(transaction.connection, access, reason, "memory", *(each.id for each in allowed))
        if index:
            withhold_echoes(index, transaction, access, allowed)
    return len(allowed)


def restore(access: Access, memory_id: str) -> Memory:
    if not access.overseen:
        access.require_trust(ADMIN, "restore memories", writing=True)
    with access.ledger.write(actor=access.agent_id) as transaction:
        memory = access.memory(memory_id, deleted_too=True)
        sources = select(derivations.c.source_row).where(derivations.c.memory_row == memory.row)
        gone = transaction.find(select_memories(memories.c.row.in_(sources), ~LIVE))
        if gone and not memory.role:  # a message was only taken for a repeat, maybe wrongly
            raise Conflict("This memory was derived from a deleted one; restore that instead")
        audit(transaction.connection, access, "restore", "memory", memory.id)
        return transaction.restore(memory)
