"""The request and the result shape that these operations share."""

from memory_server.ledger.tables.memories import memories
from memory_server.recall.context import excerpt
from memory_server.records import DIGEST, Memory
from memory_server.tools.shapes import Json, status_of

LINE_CHARS = 400
NO_DIGEST = memories.c.source.is_distinct_from(DIGEST)  # one only repeats messages


def line(memory: Memory, query: str = "") -> Json:
    """A memory as lists show it."""
    return {
        "id": memory.id,
        "namespace": memory.namespace,
        "text": excerpt(memory.content, query, LINE_CHARS),
        "author": memory.author,
        "agent_id": memory.agent_id,
        "memory_type": memory.memory_type,
        "status": status_of(memory),
        "private": memory.visibility == "scope_agent",
        "pinned": memory.pinned,
        "timestamp": memory.timestamp.isoformat(),
    }
