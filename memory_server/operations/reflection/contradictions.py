"""Listing contradictions, and deciding one from a profile or from the review queue."""

from dataclasses import replace
from typing import cast

from sqlalchemy import select

from memory_server.access import Access, Caller
from memory_server.access.audit import audit
from memory_server.capture.write import write_memories
from memory_server.core.errors import Conflict, InvalidArguments
from memory_server.core.fields import Name
from memory_server.core.records import Memory, iso_time
from memory_server.host import Host
from memory_server.knowledge.chunking import beside
from memory_server.knowledge.conflicts.pairs import (
    CONFLICTS,
    Pair,
    Resolution,
    find_pair,
    flag,
    flagged,
    mark_resolved,
    pair_id,
)
from memory_server.knowledge.conflicts.supersession import supersede
from memory_server.knowledge.conflicts.verdicts import Verdict, in_order
from memory_server.ledger import Transaction
from memory_server.ledger.tables.knowledge import pairs
from memory_server.operation import Scoped, operation
from memory_server.operations.memories.shapes import Json
from memory_server.operations.proposals import Text
from memory_server.proposals import Decision, withdraw_proposal

_MOST_PAIRS = 2000


def _decide(
    transaction: Transaction,
    access: Access,
    pair: Pair,
    resolution: Resolution,
    merged_text: str | None,
) -> Memory | None:
    """Resolve a pair for a caller, and return the memory that stands for both, if one does."""
    state = transaction.connection.scalar(select(pairs.c.state).where(pairs.c.id == pair.id))
    if state != "open" or "outdated" in (pair.older.status, pair.newer.status):
        raise Conflict("That pair has been settled already")
    for memory in (pair.older, pair.newer):
        access.require("update" if resolution == "merge" else "transition", memory)
    for source in ("contradiction", "duplicate"):
        withdraw_proposal(transaction, pair.older.audience_id, source, pair.id)
    return resolve(transaction, pair, resolution, merged_text)


def accept_pair(decision: Decision) -> list[Memory]:
    transaction, payload = decision.transaction, decision.proposal.payload
    older, newer = in_order(*decision.proposal.sources)
    for side, memory in (("older", older), ("newer", newer)):
        if memory.status == "outdated":
            raise Conflict(
                f"The {side} memory has been outdated since this was proposed, so nothing was "
                "changed. Dismiss the proposal, or make that memory active again"
            )
    verdict = Verdict(payload["kind"], payload["confidence"], "Proposed by reflection")
    flag(transaction, older, newer, verdict)
    pair = Pair(pair_id(older, newer), older, newer, verdict, "open", None, transaction.now)
    kept = _decide(
        transaction, decision.access, pair, cast(Resolution, decision.choice), decision.content
    )
    return [kept] if kept else []


def _pair_json(pair: Pair, agent_id: str | None) -> Json:
    """Shape a pair for a reply. Side `a` is the newer."""
    return {
        "id": pair.id,
        "agent_id": agent_id,
        "memory_id_a": pair.newer.external_id or pair.newer.id,
        "memory_id_b": pair.older.external_id or pair.older.id,
        "value_a": pair.newer.content,
        "value_b": pair.older.content,
        "field": "general",
        "kind": pair.verdict.kind,
        "reason": pair.verdict.reason,
        "confidence": pair.verdict.confidence,
        "mode": pair.verdict.mode,
        "detected_at": iso_time(pair.at),
        "resolved": pair.state == "resolved",
    }


@operation("GET /api/v1/profiles/{agent_id}/contradictions")
def list_contradictions(host: Host, caller: Caller, request: Scoped) -> list[Json]:
    """The newest pairs of memories that disagree and that nobody has resolved."""
    readable = request.access(host, caller).audience_ids()
    return [
        _pair_json(pair, request.agent_id)
        for pair in flagged(host.ledger, readable, CONFLICTS, limit=_MOST_PAIRS)
        if request.agent_id in (None, pair.older.agent_id, pair.newer.agent_id)
    ]


class ResolveRequest(Scoped):
    contradiction_id: Name
    resolution: Resolution
    merged_text: Text | None = None


@operation()
def resolve_contradiction(host: Host, caller: Caller, request: ResolveRequest) -> Json:
    """Keep either memory or both, merge them, or discard both. What loses stays in history."""
    access = request.access(host, caller)
    pair = find_pair(host.ledger, access.audience_ids(), request.contradiction_id)
    with host.ledger.write(actor=access.agent_id) as transaction:
        kept = _decide(transaction, access, pair, request.resolution, request.merged_text)
        audit(transaction.connection, access, request.resolution, "contradiction", pair.id)
    resolved = _pair_json(replace(pair, state="resolved"), request.agent_id)
    return resolved | {"winner_memory_id": kept and (kept.external_id or kept.id)}


def resolve(
    transaction: Transaction, pair: Pair, resolution: Resolution, merged_text: str | None = None
) -> Memory | None:
    """Change the memories as decided, reversibly. Returns the one that stands for both."""
    older, newer = pair.older, pair.newer
    kept = {"keep_older": older, "keep_newer": newer}.get(resolution)
    if resolution == "merge":
        if not (merged_text and merged_text.strip()):
            raise InvalidArguments("A merge needs the merged text")
        kept = beside(newer, merged_text, memory_type=newer.memory_type, source="merge")
        kept.weight = max(older.weight, newer.weight)
        write_memories(transaction, [kept])
    for memory in (older, newer):
        if resolution == "discard_both":
            transaction.update(memory, resolution, status="outdated")
        elif kept and memory is not kept:
            supersede(transaction, memory, kept, resolution)
    mark_resolved(transaction, pair, resolution)
    return kept
