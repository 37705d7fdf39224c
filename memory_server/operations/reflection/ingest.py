"""Writing a batch of raw memories under the caller's own ids."""

from dataclasses import replace
from typing import Annotated, get_args

from pydantic import Field, JsonValue

from memory_server.access import Caller
from memory_server.capture.conversation import by_external_id, capture
from memory_server.core.errors import Forbidden, InvalidArguments
from memory_server.core.fields import Moment, Name, OptionalName
from memory_server.host import Host
from memory_server.operation import Arguments, Scoped, operation
from memory_server.operations.memories.shapes import WritableType
from memory_server.text.messages import clean_text

MOST_MEMORIES = 10_000


class RawMemory(Arguments):
    id: Name
    content: str = Field(min_length=1, max_length=65_536)
    agent_id: OptionalName = None
    memory_type: Name = "message"
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    """`session_id`, `role` and `decay_policy` are understood."""
    tags: list[Annotated[str, Field(max_length=200)]] = Field(default_factory=list, max_length=100)
    created_at: Moment | None = None


class IngestRequest(Scoped):
    agent_id: Name
    memories: list[RawMemory] = Field(max_length=MOST_MEMORIES)


@operation("POST /api/v1/reflect/memories")
def ingest_memories(host: Host, caller: Caller, request: IngestRequest) -> dict[str, int]:
    """Add memories, or update those whose ids are known. New text is reflected on afresh."""
    access = request.access(host, caller).enrolled()
    if access.agent_id != request.agent_id and caller.kind != "read_only":
        raise Forbidden("This key is bound to another agent")
    batch = []
    for number, raw in enumerate(request.memories):
        if raw.agent_id not in (None, request.agent_id):
            raise InvalidArguments(f"memories.{number}.agent_id: differs from the batch's")
        if not (content := clean_text(raw.content)):
            raise InvalidArguments(f"memories.{number}.content: holds no text to keep")
        role, session = raw.metadata.get("role"), raw.metadata.get("session_id")
        role = {"tool_output": "tool", "reasoning_trace": "assistant"}.get(raw.memory_type, role)
        memory = replace(
            access.blank_memory(),
            content=content,
            external_id=raw.id,
            role=str(role) if role in ("user", "assistant", "tool") else None,
            session_id=str(session)[:512] if session else None,
            memory_type=raw.memory_type if raw.memory_type in get_args(WritableType) else "episode",
            metadata={**raw.metadata, "tags": raw.tags, "kind": raw.memory_type},
        ).dated(raw.created_at)
        access.require("write", memory)
        batch.append(memory)
    with host.ledger.write(actor=access.agent_id) as transaction:
        capture(transaction, access, [[memory] for memory in batch])
        resent = {memory.external_id: memory for memory in batch if not memory.row}
        for old in by_external_id(transaction, access, list(resent.values())).values():
            new = resent[old.external_id]
            if (old.metadata, old.memory_type) != (new.metadata, new.memory_type):
                access.require("update", old)
                transaction.update(old, "edit", metadata=new.metadata, memory_type=new.memory_type)
    return {"upserted": len(batch)}
