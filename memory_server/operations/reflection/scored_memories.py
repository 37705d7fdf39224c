"""Memories with their scores."""

import time
from typing import Literal

from pydantic import Field
from sqlalchemy import func, select

from memory_server.access import Caller
from memory_server.core.fields import OptionalName
from memory_server.core.records import DAY, REFLECTION, Memory, iso_time
from memory_server.host import Host
from memory_server.knowledge.conflicts.pairs import rows_in_conflict
from memory_server.ledger.rows import select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.ledger.tables.reflection import scores
from memory_server.operation import Scoped, operation
from memory_server.operations.memories.shapes import Json
from memory_server.operations.reflection.profile import agents_memories
from memory_server.reflection.run import is_original
from memory_server.reflection.scoring import appraise, assess, stored_scores
from memory_server.reflection.settings import ReflectionSettings

_PUT_AWAY = ("archived", "outdated")


class MemoriesRequest(Scoped):
    status: Literal["pending", "reflected", "archived"] | None = None
    type: OptionalName = None
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0, le=2**31)


@operation("GET /api/v1/profiles/{agent_id}/memories")
def scored_memories(host: Host, caller: Caller, request: MemoriesRequest) -> list[Json]:
    """Memories with their scores as of now, newest first."""
    conditions = agents_memories(request.access(host, caller), request.agent_id)
    scored = select(1).where(
        scores.c.memory_row == memories.c.row, scores.c.content_hash == memories.c.content_hash
    )
    reflected = scored.exists() | func.coalesce(memories.c.source, "").startswith(REFLECTION)
    put_away = memories.c.status.in_(_PUT_AWAY)
    states = {
        "archived": put_away,
        "reflected": ~put_away & reflected,
        "pending": ~put_away & ~reflected,
    }
    if request.status:
        conditions.append(states[request.status])
    if request.type:
        conditions.append(
            func.coalesce(memories.c.metadata["kind"].as_string(), memories.c.memory_type)
            == request.type
        )
    newest = select_memories(*conditions).order_by(
        memories.c.occurred_at.desc(), memories.c.row.desc()
    )
    page = host.ledger.find(newest.limit(request.limit).offset(request.offset))
    return _scored_json(host, page)


def _scored_json(host: Host, page: list[Memory]) -> list[Json]:
    stored, conflicts = stored_scores(host.database, page), rows_in_conflict(host.database, page)
    settings, now, listed = host.settings.section(ReflectionSettings), time.time(), []
    for memory in page:
        score = stored.get(memory.row) or appraise(memory)
        current = assess(memory, score, memory.row in conflicts, now, settings)
        state = "pending" if memory.row not in stored and is_original(memory) else "reflected"
        listed.append(
            {
                "id": memory.external_id or memory.id,
                "agent_id": memory.agent_id,
                "content": memory.content,
                "memory_type": memory.metadata.get("kind", memory.memory_type),
                "metadata": memory.metadata,
                "tags": memory.metadata.get("tags", []),
                "created_at": iso_time(memory.occurred_at),
                "updated_at": iso_time(memory.updated_at),
                "importance_score": current.importance,
                "recency_score": current.recency,
                "confidence_score": current.confidence,
                "composite_score": current.decayed,
                "reflection_status": "archived" if memory.status in _PUT_AWAY else state,
                "is_promoted": score.promoted,
            }
        )
    return listed


@operation()
def score_summary(host: Host, caller: Caller, request: Scoped) -> dict[str, int]:
    """How many memories there are, how many are promoted, and how many have begun to decay."""
    promoted, yesterday = scores.c.promoted.is_(True), time.time() - DAY
    idle = func.coalesce(memories.c.last_recalled_at, memories.c.occurred_at) <= yesterday
    counts = select(
        func.count().label("memories"),
        func.count().filter(promoted).label("promoted"),
        func.count().filter(~promoted, ~memories.c.pinned, idle).label("decaying"),
    )
    own = agents_memories(request.access(host, caller), request.agent_id)
    [summary] = host.database.read(counts.select_from(memories.outerjoin(scores)).where(*own))
    return summary._asdict()
