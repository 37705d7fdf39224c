"""The request and the result shape that these operations share."""

from memory_server.recall.context import excerpt
from memory_server.records import Memory
from memory_server.tools.shapes import Json, status_of

LINE_CHARS = 400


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
