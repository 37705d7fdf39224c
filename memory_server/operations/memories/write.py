"""The tool `write`."""

import time
from collections import Counter
from typing import Annotated, Any

from pydantic import Field

from memory_server.access import Access, Caller
from memory_server.core.errors import InvalidArguments, MemdockError, NotApproved
from memory_server.core.fields import Name, OptionalName
from memory_server.host import Host
from memory_server.operation import operation, validate
from memory_server.operations.memories.commit import Written, commit, draft
from memory_server.operations.memories.fields import Content, WriteItem
from memory_server.operations.memories.shapes import Json, memories_json, memory_json, preview
from memory_server.operations.tools.spec import ToolArguments, coded, tool

MAX_ITEMS = 100

AttemptId = Annotated[str, Field(pattern=r"^[A-Za-z0-9._:-]{1,128}$")]


class BatchTooLarge(InvalidArguments):
    code = "BATCH_TOO_LARGE"


class WriteRequest(ToolArguments, WriteItem):
    items: list[dict[str, Any]] | None = Field(None, min_length=1)
    """Up to 100 objects with content and any field above."""
    fleet_id: OptionalName = None
    attempt_id: AttemptId | None = None
    """Send the same one again to make a retry harmless."""


_UNLISTED = (
    *("attempt_id", "entity_links", "expires_at", "pinned", "reference_datetime", "title"),
    *("subject_entity_id", "predicate", "object_value", "ts_valid_start", "ts_valid_end"),
)


@tool("write", profile="minimal", unlisted=_UNLISTED)
def write(host: Host, caller: Caller, request: WriteRequest) -> Json:
    """Remember something for later sessions. Give `content`, one statement that stands on its
    own, or `items` for several. Type, title and weight are inferred when left out. Visibility:
    scope_agent is private, scope_team (default) your fleet, scope_org everyone."""
    if (request.content is None) == (request.items is None):
        raise InvalidArguments("Give either content or items")
    with coded(NotApproved, "AGENT_NOT_APPROVED"):
        if request.items is None:
            return _write_one(host, caller, request)
        return _write_batch(host, caller, request)


class OneRequest(WriteRequest):
    content: Content
    attempt_id: Name | None = None
    persist: bool = True
    """False shows what would be stored, and stores nothing."""


@operation()
def write_memory(host: Host, caller: Caller, request: OneRequest) -> Json:
    """Write one memory, or show what would be written."""
    if request.persist:
        return _write_one(host, caller, request)
    access = request.access(host, caller)
    return memory_json(draft(host, access, request, request.fleet_id)) | {"id": None}


def _writing_access(host: Host, caller: Caller, request: WriteRequest) -> Access:
    access = request.access(host, caller).enrolled(request.fleet_id)
    access.require_write(request.fleet_id)
    return access


def _write_one(host: Host, caller: Caller, request: WriteRequest) -> Json:
    access = _writing_access(host, caller, request)
    written = Written(0, request, draft(host, access, request, request.fleet_id))
    commit(host, access, [written], request.attempt_id)
    if written.status == "duplicate_attempt" and written.existing_id:
        return memories_json(host, [access.memory(written.existing_id, deleted_too=True)])[0]
    if written.status == "duplicate_content":
        existing = {"existing_id": written.existing_id, "agent_id": access.agent_id}
        return {"status": "duplicate", **existing}
    if written.error:
        raise written.error
    return memories_json(host, [written.memory])[0] | _outdated(written)


def _write_batch(host: Host, caller: Caller, request: WriteRequest) -> Json:
    """Write items, of which a bad one costs only itself. Fields beside `items` are defaults."""
    started = time.perf_counter()
    items = request.items or []
    if not 1 <= len(items) <= MAX_ITEMS:
        raise BatchTooLarge(f"items: send 1 to {MAX_ITEMS} at a time")
    access = _writing_access(host, caller, request)
    shared = request.model_dump(include=set(WriteItem.model_fields) - {"content"})
    results, batch = {}, []
    for index, values in enumerate(items):
        try:
            given = {name: value for name, value in values.items() if value not in (None, "")}
            item = validate(WriteItem, shared | given)
            batch.append(Written(index, item, draft(host, access, item, request.fleet_id)))
        except MemdockError as error:
            results[index] = {"index": index, "status": "error", "error": error.message}
    commit(host, access, batch, request.attempt_id)
    results |= {each.index: _result(each) for each in batch}
    counts = Counter(result["status"] for result in results.values())
    return {
        "created": counts["created"],
        "duplicates": counts["duplicate_attempt"] + counts["duplicate_content"],
        "errors": counts["error"],
        "results": [results[index] for index in sorted(results)],
        "bulk_ms": round((time.perf_counter() - started) * 1000),
    }


def _result(written: Written) -> Json:
    result: Json = {"index": written.index, "status": written.status}
    if written.status == "error":
        return result | {"error": str(written.error)}
    if written.status == "duplicate_content":
        result["duplicate_of"] = written.existing_id
    return result | {"id": written.existing_id or written.memory.id} | _outdated(written)


def _outdated(written: Written) -> Json:
    older = [
        {
            "old_memory_id": old.id,
            "old_status": "outdated",
            "reason": "rdf_conflict",
            "old_content_preview": preview(old),
        }
        for old in written.outdated
    ]
    return {"superseded_by": older} if older else {}
