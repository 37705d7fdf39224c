"""What the mirror asks in the review queue: new notes, and which of two texts stands."""

from collections.abc import Collection
from dataclasses import replace

from memory_server.api import (
    Conflict,
    Decision,
    Memory,
    Proposal,
    Transaction,
    file_proposal,
    withdraw_proposal,
)
from plugin_bridge.markdown import Note
from plugin_bridge.mirror.entry import MOST_TAGS, plain_line, plain_tags

CONFLICT = "mirror-conflict"


def note_proposal(note: Note, audience_id: int, source: str, key: str) -> Proposal:
    tags = plain_tags(note.texts("tags"))[:MOST_TAGS]
    return Proposal(
        audience_id=audience_id,
        source=source,
        key=key,
        title=plain_line(note.title),
        content=note.body,
        payload={"memory_type": note.memory_type, "metadata": {"tags": tags} if tags else {}},
    )


def ask_about(transaction: Transaction, memory: Memory, others: Collection[str]) -> list[str]:
    """Propose each rival text, and return those that nobody has decided on."""
    question = Proposal(
        audience_id=memory.audience_id,
        source=CONFLICT,
        key="",
        kind=CONFLICT,
        title="Two people changed this memory. Does this other version stand?",
        choices=("keep_both", "keep_current", "keep_other"),
        sources=[memory],
    )
    undecided = []
    for other in others:
        if file_proposal(transaction, replace(question, key=memory.id + other, content=other)):
            undecided.append(other)
        else:
            withdraw_conflict(transaction, memory, [other])
    return undecided


def withdraw_conflict(transaction: Transaction, memory: Memory, others: Collection[str]) -> None:
    """Delete the conflict's proposal and its decision, so that the text can conflict again."""
    for other in others:
        withdraw_proposal(
            transaction, memory.audience_id, CONFLICT, memory.id + other, decided=True
        )


def accept_version(decision: Decision) -> list[Memory]:
    if not decision.proposal.sources:
        raise Conflict("That memory is gone")
    [memory], other = decision.proposal.sources, decision.proposal.content
    decision.access.require("update", memory)
    texts = {"keep_other": other, "keep_both": f"{memory.content}\n\n{other}"}
    text = decision.content or texts.get(decision.choice or "", memory.content)
    decision.transaction.revise(memory.audience_id)  # the file changes even if the text stays
    return [decision.transaction.update(memory, "edit", content=text)]
