"""Deciding a pair, from the review queue or from a profile."""

from typing import cast

from sqlalchemy import select

from memory_server import knowledge
from memory_server.access import Access
from memory_server.errors import Conflict
from memory_server.knowledge.conflicts.pairs import Resolution
from memory_server.knowledge.conflicts.verdicts import in_order
from memory_server.ledger import Transaction
from memory_server.ledger.tables.knowledge import pairs
from memory_server.proposals import Decision, withdraw_proposal
from memory_server.records import Memory


def decide(
    transaction: Transaction,
    access: Access,
    pair: knowledge.Pair,
    resolution: Resolution,
    merged_text: str | None,
) -> Memory | None:
    """Returns the memory that stands for both, if one does."""
    state = transaction.connection.scalar(select(pairs.c.state).where(pairs.c.id == pair.id))
    if state != "open" or "outdated" in (pair.older.status, pair.newer.status):
        raise Conflict("That pair has been settled already")
    for memory in (pair.older, pair.newer):
        access.require("update" if resolution == "merge" else "transition", memory)
    for source in ("contradiction", "duplicate"):
        withdraw_proposal(transaction, pair.older.audience_id, source, pair.id)
    return knowledge.resolve(transaction, pair, resolution, merged_text)


def accept_pair(decision: Decision) -> list[Memory]:
    transaction, payload = decision.transaction, decision.proposal.payload
    older, newer = in_order(*decision.proposal.sources)
    if "outdated" in (older.status, newer.status):
        return []  # overtaken since it was proposed
    verdict = knowledge.Verdict(payload["kind"], payload["confidence"], "Proposed by reflection")
    knowledge.flag(transaction, older, newer, verdict)
    pair_id = knowledge.pair_id(older, newer)
    pair = knowledge.Pair(pair_id, older, newer, verdict, "open", None, transaction.now)
    kept = decide(
        transaction, decision.access, pair, cast(Resolution, decision.choice), decision.content
    )
    return [kept] if kept else []
