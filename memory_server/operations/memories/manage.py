"""The tool `manage`, and undoing an ingest run."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from memory_server.access import Access, Caller
from memory_server.core.errors import Forbidden, NotFound
from memory_server.core.fields import Name, OptionalName
from memory_server.core.records import iso_time
from memory_server.core.versions import Expected
from memory_server.host import Host
from memory_server.operation import Scoped, operation
from memory_server.operations.memories import changes, links
from memory_server.operations.memories.fields import MemoryFields, not_blank
from memory_server.operations.memories.lineage import lineage
from memory_server.operations.memories.shapes import Json, Status, memories_json
from memory_server.operations.tools.spec import Prose, ToolArguments, coded, needed, tool
from memory_server.text.messages import MAX_MESSAGE_CHARS

Op = Literal[
    "read", "update", "transition", "delete", "bulk_delete", "restore", "lineage", "link", "unlink"
]


class ManageRequest(ToolArguments, MemoryFields):
    op: Op
    memory_id: OptionalName = None
    memory_ids: list[Name] | None = Field(None, min_length=1, max_length=1000)
    target_id: OptionalName = None
    kind: links.LinkKind | None = None
    evidence: str | None = Field(None, max_length=2000)


_UNLISTED = (
    *("subject_entity_id", "predicate", "object_value"),
    *("ts_valid_start", "ts_valid_end", "expires_at"),
)


@tool("manage", destructive=True, profile="minimal", unlisted=_UNLISTED)
def manage(host: Host, caller: Caller, request: ManageRequest) -> Json:
    """Act on the memory `memory_id`: read; update the fields given; transition to `status`;
    delete, or restore; bulk_delete `memory_ids`; lineage for its history and links; link or unlink
    `target_id` by `kind`. When a fact changes, prefer the status outdated to deleting."""
    access = request.access(host, caller)
    if request.op == "bulk_delete":
        ids = needed(request.memory_ids, "memory_ids")
        return {"deleted": _delete_many(host, access, ids), "requested": len(ids)}
    memory_id = needed(request.memory_id, "memory_id")
    match request.op:
        case "read":
            memory = access.memory(memory_id)
            extra = {"content_hash": memory.content_hash, "deleted_at": iso_time(memory.deleted_at)}
            return memories_json(host, [memory])[0] | extra
        case "update":
            updated = changes.update(access, memory_id, request.ledger_fields())
            hidden = [message.id for message in changes.hidden_replies(access, updated)]
            news = {"withheld": hidden, "namespaces": access.namespaces_of(hidden)}
            return memories_json(host, [updated])[0] | {k: v for k, v in news.items() if v}
        case "restore":
            return memories_json(host, [changes.restore(access, memory_id)])[0]
        case "lineage":
            return lineage(access, access.memory(memory_id))
        case "link" | "unlink":
            return _link(access, memory_id, request)
    status = "deleted" if request.op == "delete" else needed(request.status, "status")
    with coded(Forbidden, "PERMISSION_DENIED"):
        old, echoes = changes.transition(host, access, memory_id, status)
    sentence = f"Memory {old.id} went from {old.status} to {status}.{echoes.note()}"
    return Prose(sentence, memory_id=old.id, old_status=old.status, new_status=status)


def _delete_many(host: Host, access: Access, ids: list[str]) -> int:
    """Delete each in the first place that has it."""
    *nearer, last = access.places()
    deleted = 0
    for there in nearer:
        elsewhere = [each for each in ids if not there.memories([each])]
        deleted, ids = deleted + changes.delete_many(host, there, ids), elsewhere
    return deleted + changes.delete_many(host, last, ids)


def _link(access: Access, memory_id: str, request: ManageRequest) -> Json:
    target_id, kind = needed(request.target_id, "target_id"), needed(request.kind, "kind")
    with access.ledger.write(actor=access.agent_id) as transaction:
        source, target = access.memory(memory_id), access.memory(target_id)
        access.require("link", source)
        if request.op == "link":
            weight = 0.5 if request.weight is None else request.weight
            links.link(transaction, source, target, kind, weight, request.evidence, access.agent_id)
        elif not links.unlink(transaction, source, target, kind):
            raise NotFound("These memories have no link of that kind")
    ends = {"memory_id": source.id, "target_id": target.id}
    return {"ok": True, "action": request.op, **ends, "kind": kind}


class UpdateRequest(ToolArguments, MemoryFields):
    memory_id: Name
    metadata_mode: Literal["merge", "replace"] | None = None
    expected: Expected = None


@operation()
def update_memory(host: Host, caller: Caller, request: UpdateRequest) -> Json:
    """Change the fields that are given. Null clears a title, a date or a triple."""
    access = request.access(host, caller)
    fields, merge = request.ledger_fields(null_clears=True), request.metadata_mode != "replace"
    new = changes.update(
        access, request.memory_id, fields, merge_metadata=merge, expected=request.expected
    )
    return memories_json(host, [new])[0]


class EditRequest(Scoped):
    memory_id: Name
    content: Annotated[str, Field(max_length=MAX_MESSAGE_CHARS), BeforeValidator(not_blank)] = ""
    status: Status | None = None
    expected: Expected = None


@operation()
def edit_memory(host: Host, caller: Caller, request: EditRequest) -> Json:
    """Correct a memory's text or status for a person. The text may be as short or as long as any
    captured message."""
    access = request.access(host, caller)
    given = {"content": request.content, "status": request.status}
    fields = {name: value for name, value in given.items() if value}
    new = changes.update(access, request.memory_id, fields, expected=request.expected)
    return memories_json(host, [new])[0]


class UndoRequest(ToolArguments):
    run_id: Name


@operation("POST /api/v1/ingest/undo/{run_id:path}")
def undo_ingest(host: Host, caller: Caller, request: UndoRequest) -> Json:
    """Delete the memories that were written with this `run_id`. Each can be restored."""
    access = request.access(host, caller)
    return {"deleted": changes.delete_run(access, request.run_id), "run_id": request.run_id}
