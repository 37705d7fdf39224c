"""Writing facts to the ledger: each once, a batch in one transaction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from sqlalchemy import bindparam, exists, insert, or_, select

from memory_server.access import Access
from memory_server.access.tenant_settings import tenant_settings
from memory_server.capture.write import write_memories
from memory_server.core.errors import Conflict, InvalidArguments, MemdockError
from memory_server.core.records import MIRROR, Memory
from memory_server.host import Host
from memory_server.knowledge.conflicts.judging import near_duplicate
from memory_server.knowledge.conflicts.supersession import displaces
from memory_server.knowledge.enrichment import background_llm, enrich
from memory_server.ledger import Transaction
from memory_server.ledger.rows import select_memories
from memory_server.ledger.tables.memories import derivations, memories
from memory_server.ledger.tables.tools import write_attempts
from memory_server.ledger.transaction import content_hash
from memory_server.operations.memories.fields import WriteItem, require_ordered
from memory_server.operations.memories.shapes import DEFAULT_STATUS
from memory_server.operations.store import BRIEF_WAIT_SECONDS
from memory_server.text.secrets import redact

# What was true once can become true again, so only a memory that still holds is a duplicate.
# One that goes when its source goes is none either.
_STILL_HELD = select_memories(
    memories.c.content_hash.in_(bindparam("hashes")),
    memories.c.deleted_at.is_(None),
    memories.c.role.is_(None),
    memories.c.source.is_distinct_from(MIRROR),
    ~exists().where(derivations.c.memory_row == memories.c.row),
    memories.c.status.not_in(("outdated", "archived", "cancelled")),
    or_(memories.c.expires_at.is_(None), memories.c.expires_at > bindparam("now")),
)
_QUALIFIERS = ("subject_entity_id", "predicate", "object_value", "valid_from", "valid_until")
_REACH = ("scope_agent", "scope_team", "scope_org")
_ATTEMPTED = (
    select(write_attempts.c.digest, memories.c.id)
    .join(memories, memories.c.row == write_attempts.c.memory_row)
    .where(write_attempts.c.digest.in_(bindparam("digests")))
)


@dataclass
class Written:
    """What became of one item."""

    index: int
    item: WriteItem
    memory: Memory
    attempt: str | None = None
    status: Literal["created", "duplicate_attempt", "duplicate_content", "error"] = "created"
    existing_id: str | None = None
    error: MemdockError | None = None
    outdated: list[Memory] = field(default_factory=list)


def draft(host: Host, access: Access, item: WriteItem, fleet_id: str | None) -> Memory:
    """Make the memory that an item stands for, if the caller may write it."""
    given = item.ledger_fields()
    if item.content is None:
        raise InvalidArguments("content: is needed")
    if item.status == "deleted":
        raise InvalidArguments("status: a new memory cannot be deleted")
    memory = replace(
        access.require_write(fleet_id, item.visibility or "scope_team"),
        **{"memory_type": "fact", **given, "content": redact(item.content)},
        run_id=item.run_id,
        source="tool",
    )
    require_ordered(memory.valid_from, memory.valid_until)
    if item.tags:
        memory.metadata = {**memory.metadata, "tags": item.tags}
    memory = memory.dated(item.reference_datetime)
    enrich(
        memory,
        given.keys() & {"memory_type", "title", "weight"},
        background_llm(host.settings, host.llm),
    )
    memory.status = item.status or DEFAULT_STATUS.get(memory.memory_type, "active")
    return memory


def commit(host: Host, access: Access, batch: Sequence[Written], attempt_id: str | None) -> None:
    """Store the items that are new, and mark the others."""
    for each in batch:
        each.memory.content_hash = content_hash(each.memory.content)
        if attempt_id:
            who = (access.tenant, access.namespace, access.agent_id, each.memory.fleet_id)
            each.attempt = content_hash(
                repr((*who, attempt_id, each.index, each.memory.content_hash))
            )
        if each.item.write_mode == "strong":
            _refuse_near_duplicate(host, access, each)
    chunk = tenant_settings(host.database, access.tenant).chunking.auto_chunk_enabled
    with host.ledger.write(actor=access.agent_id) as transaction:
        originals = _mark_duplicates(transaction, batch)
        new = [each for each in batch if each.status == "created"]
        links = {
            each.memory.id: [(link.entity_id, link.role) for link in each.item.entity_links or ()]
            for each in new
        }
        outdated = write_memories(transaction, [w.memory for w in new], links=links, chunk=chunk)
        attempts = [{"digest": w.attempt, "memory_row": w.memory.row} for w in new if w.attempt]
        if attempts:
            transaction.connection.execute(insert(write_attempts), attempts)
    for each in batch:
        each.outdated = outdated.get(each.memory.id, [])
        if each.index in originals:
            each.existing_id = originals[each.index].id
    touched = {each.memory.audience_id for each in new}
    for audience in access.audiences():
        if audience.id in touched:
            host.stores.active.wait(audience, BRIEF_WAIT_SECONDS)


def _refuse_near_duplicate(host: Host, access: Access, each: Written) -> None:
    if duplicate := near_duplicate(host.index, access, each.memory):
        message = f"A memory that says the same exists: {duplicate.id}"
        each.status, each.error = "error", Conflict(message, {"existing_id": duplicate.id})


def _mark_duplicates(transaction: Transaction, batch: Sequence[Written]) -> dict[int, Memory]:
    """Mark repeated items. Returns what each repeats, which may be an item with no id yet."""

    def identity(memory: Memory) -> tuple[str | None, ...]:
        place = (memory.tenant, memory.namespace, memory.fleet_id, memory.agent_id)
        return (*place, memory.content_hash)

    hashes = [each.memory.content_hash for each in batch]
    held = transaction.find(_STILL_HELD, {"hashes": hashes, "now": transaction.now})
    known = defaultdict(list)
    for memory in held:
        known[identity(memory)].append(memory)
    attempted: dict[str | None, str] = {}
    if digests := [each.attempt for each in batch if each.attempt]:
        found = transaction.connection.execute(_ATTEMPTED, {"digests": digests})
        attempted = {row.digest: row.id for row in found}
    originals = {}
    for each in batch:
        new = each.memory
        if each.attempt in attempted:
            each.status, each.existing_id = "duplicate_attempt", attempted[each.attempt]
        elif original := next((old for old in known[identity(new)] if _covers(old, new)), None):
            each.status, originals[each.index] = "duplicate_content", original
        elif each.status == "created":
            for same_text in known.values() if new.predicate else ():
                same_text[:] = [old for old in same_text if not displaces(new, old)]
            known[identity(new)].append(new)
    return originals


def _covers(old: Memory, new: Memory) -> bool:
    """Tell whether an old memory of the same words has the new one's subject, time and readers."""
    same = all(getattr(new, name) in (None, getattr(old, name)) for name in _QUALIFIERS)
    return same and _REACH.index(new.visibility) <= _REACH.index(old.visibility)
