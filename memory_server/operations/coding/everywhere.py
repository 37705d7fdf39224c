"""Prompts that open with `everywhere:`, which state a rule for all projects."""

import re
from dataclasses import replace

from memory_server.access import Access
from memory_server.capture.write import write_memories
from memory_server.core.records import Memory
from memory_server.forgetting.stand_ins import add_in_place_of
from memory_server.host import Host
from memory_server.ledger import Transaction
from memory_server.ledger.rows import LIVE, select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.transaction import content_hash

# The rest of its line or, where that is empty, the paragraph below.
EVERYWHERE = re.compile(r"\s*(everywhere:(?:[ \t]*\S.*|\s*(?:\n[ \t]*\S.*)+))", re.IGNORECASE)


def move_rule(host: Host, own: Access, prompt: Memory) -> None:
    """Move the rule that opens a prompt to the user's own memory, so that there is one place to
    correct it. The rest of the prompt stays, and the whole is purged with the rule."""
    if not (said := EVERYWHERE.match(prompt.content)):
        return
    with host.ledger.write(actor=own.agent_id) as transaction:
        rule = _save_rule(transaction, own, said[1], prompt)
        if prompt.deleted_at is not None:  # it was taken for a request to forget
            transaction.restore(prompt)
        transaction.delete(prompt, "its rule holds everywhere")
        transaction.derive(prompt, [rule.row])
        if rest := prompt.content[said.end() :].strip():
            add_in_place_of(transaction, prompt, rest)
    host.recalls.note((), prompt.namespace, prompt.session_id, [rule.row])


def _save_rule(transaction: Transaction, own: Access, text: str, prompt: Memory) -> Memory:
    """Write a rule, or date an equal one anew, so that it outweighs what was said between."""
    rule = replace(own.require_write(), content=text, memory_type="preference")
    rule.occurred_at, rule.utc_offset = prompt.occurred_at, prompt.utc_offset
    equal = select_memories(LIVE, memories.c.content_hash == content_hash(text)).filter_by(
        audience_id=transaction.audience_of(rule), role=None, status="active"
    )
    if found := transaction.find(equal):
        latest = max(found[0].occurred_at, rule.occurred_at)
        return transaction.update(found[0], "said again", occurred_at=latest)
    write_memories(transaction, [rule])
    return rule
