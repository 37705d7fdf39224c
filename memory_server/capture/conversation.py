"""Writing a conversation to the ledger, each real message exactly once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import bindparam

from memory_server.access import Access
from memory_server.capture.resent import Forms, find_resent
from memory_server.capture.write import write_memories
from memory_server.core.errors import Conflict
from memory_server.core.records import OWN_UPDATE, Memory
from memory_server.forgetting.late import withhold_late_echoes
from memory_server.forgetting.recent_purges import RecentPurges
from memory_server.forgetting.tombstones import Purged
from memory_server.forgetting.wordings import earlier_wordings
from memory_server.ledger import Transaction
from memory_server.ledger.rows import chunks, select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.search import SearchIndex
from memory_server.text.envelopes import without_machine_turns
from memory_server.text.messages import Message, clean_text, clean_texts
from memory_server.text.secrets import REDACTED, Chat

_LONGEST_PART = 200  # messages; more than these bring the ones that told their secrets
_BY_EXTERNAL_ID = select_memories(
    memories.c.tenant == bindparam("tenant"),
    memories.c.namespace == bindparam("namespace"),
    memories.c.external_id.in_(bindparam("ids")),
)


@dataclass
class Captured:
    added: list[Memory] = field(default_factory=list)
    updated: list[Memory] = field(default_factory=list)
    withheld: list[Memory] = field(default_factory=list)  # repeats of the forgotten
    refused: list[str] = field(default_factory=list)  # why, for each old wording


def spoken(messages: Sequence[Message], template: Memory, chat: Chat | None = None) -> list[Forms]:
    """The messages worth keeping, cleaned, as copies of `template`."""
    messages = [message for message in messages if message.role != "system"]
    texts = clean_texts(((message.role, message.content) for message in messages), chat)
    said = [(message, text) for message, text in zip(messages, texts, strict=True) if text]
    kept: list[Forms] = []
    for index in without_machine_turns([(message.role, text) for message, text in said]):
        message, text = said[index]
        memory = replace(
            template, content=text, role=message.role, speaker=message.name, external_id=message.id
        ).dated(message.timestamp)
        others = {clean_text(message.content, message.role)} if REDACTED in text else set()
        if chat and len(said) <= _LONGEST_PART:
            others.update(chat.earlier_redactions(text))
        kept.append([memory, *(replace(memory, content=each) for each in sorted(others - {text}))])
    return kept


def capture(
    transaction: Transaction,
    access: Access,
    forms: Sequence[Forms],
    search: SearchIndex | None = None,
    purges: RecentPurges | None = None,
) -> Captured:
    """Add what is new among one session's messages, and update those resent with new text.
    Without `search`, repeats of forgotten facts are judged by their words alone."""
    captured, said = Captured(), [each[0] for each in forms]
    known = by_external_id(transaction, access, said)
    purged = Purged(transaction.connection, [form for each in forms for form in each])
    resent = find_resent(transaction, forms, purged)
    stale = _stale_under_ids(transaction, forms, known)
    for index, memory in enumerate(said):
        old, match = known.get(memory.external_id or ""), resent.get(index)
        if old is not None and not old.row and old.content != memory.content:
            raise Conflict("Two messages of this request have one id and different content")
        if old is not None and not access.permits("read", old):
            raise Conflict("A message id of this request is taken in this namespace")
        if old is not None and old.content in _texts(forms[index]):
            continue
        if index in stale or (match and match.corrected):
            captured.refused.append("corrected_memory")
        elif (match and match.stored.purged) or any(map(purged.holds, forms[index])):
            captured.refused.append("purged_memory")
        elif old is not None:
            access.require("update", old)
            reason = "edit" if old.deleted_at else OWN_UPDATE
            new = transaction.update(old, reason, content=memory.content, deleted_at=None)
            captured.updated.append(new)
        elif not match:
            captured.added.append(memory)
            if memory.external_id:
                known[memory.external_id] = memory
    write_memories(transaction, captured.added)
    written = [m for m in captured.updated if m.role == "assistant"] + captured.added
    captured.withheld = withhold_late_echoes(transaction, access, written, search, purges)
    return captured


def _texts(forms: Forms) -> set[str]:
    return {form.content for form in forms}


def _stale_under_ids(
    transaction: Transaction, forms: Sequence[Forms], known: dict[str, Memory]
) -> set[int]:
    """Find the messages that bring a corrected or forgotten wording under its id. A client may go
    back on its own update, though not by resending an older transcript."""
    pairs = {i: known[m.external_id] for i, (m, *_) in enumerate(forms) if m.external_id in known}
    changed = {i: old for i, old in pairs.items() if old.content not in _texts(forms[i])}
    in_transcript = any(old.role for i, old in pairs.items() if i not in changed)
    stale = set()
    for index, old in changed.items():
        own = () if in_transcript or old.deleted_at else (OWN_UPDATE,)
        wordings = earlier_wordings(transaction.connection, [old.row], own)[old.row]
        if old.deleted_at:
            wordings.add(old.content)
        if _texts(forms[index]) & {*wordings, *map(clean_text, wordings)}:
            stale.add(index)
    return stale


def by_external_id(
    transaction: Transaction, access: Access, said: Sequence[Memory]
) -> dict[str, Memory]:
    where = {"tenant": access.tenant, "namespace": access.namespace}
    return {
        str(old.external_id): old
        for ids in chunks(memory.external_id for memory in said if memory.external_id)
        for old in transaction.find(_BY_EXTERNAL_ID, {**where, "ids": ids})
    }
