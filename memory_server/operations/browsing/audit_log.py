"""The audit log for a person: searched, counted, and with names in place of ids."""

from collections.abc import Collection
from typing import Any

from pydantic import Field
from sqlalchemy import ColumnElement, Text, case, cast, func, or_, select

from memory_server.access import Caller
from memory_server.core.fields import OptionalName
from memory_server.core.records import Memory, iso_time
from memory_server.host import Host
from memory_server.knowledge.marks import KEY_CHARS
from memory_server.ledger.rows import LIVE
from memory_server.ledger.tables.access import api_keys, audit_log
from memory_server.ledger.tables.memories import memories
from memory_server.operation import Arguments, operation
from memory_server.operations.memories.shapes import Json, preview

_entry = audit_log.c
_SEARCHED = (
    *_entry["action", "resource_type", "resource_id", "agent_id", "namespace"],
    cast(_entry.detail, Text),
)
_MEMORY_ID = case(
    {
        "memory": _entry.resource_id,
        "fact": func.substr(_entry.resource_id, 1, func.length(_entry.resource_id) - KEY_CHARS - 1),
    },
    value=_entry.resource_type,
)


class SearchRequest(Arguments):
    search: str = Field("", max_length=200)
    """Words that an entry must all have, in its names, ids or details."""
    action: OptionalName = None
    limit: int = Field(50, ge=1, le=200)
    offset: int = Field(0, ge=0, le=2**31)


@operation()
def browse_audit(host: Host, caller: Caller, request: SearchRequest) -> Json:
    """Entries of the audit log, newest first. A memory, or a fact in it, is named by the memory's
    present text, unless that is private or forgotten."""
    host.access(caller).require_operator("read the audit log")
    read, ours = host.database.read, _entry.tenant == caller.tenant
    readable = {audience.id for audience in host.audiences_everywhere(caller)}
    conditions = [ours, *(_has(word, readable) for word in set(request.search.split()))]
    if request.action:
        conditions.append(_entry.action == request.action)
    key_name = func.coalesce(api_keys.c.label, api_keys.c.prefix).label("key_name")
    named = select(audit_log, key_name, _MEMORY_ID.label("memory_id"))
    named = named.outerjoin(api_keys, api_keys.c.id == _entry.key_id)
    newest = named.where(*conditions).order_by(_entry.id.desc())
    rows = read(newest.limit(request.limit).offset(request.offset))
    ids = [row.memory_id for row in rows if row.memory_id]
    held = host.ledger.by_ids(ids)
    actions = select(_entry.action).where(ours).distinct().order_by(_entry.action)
    return {
        "entries": [_entry_json(row, held.get(row.memory_id), readable) for row in rows],
        "total": read(select(func.count()).where(*conditions))[0][0],
        "actions": [action for (action,) in read(actions)],
    }


def _has(word: str, readable: Collection[int]) -> ColumnElement[bool]:
    def holds(column: ColumnElement[Any]) -> ColumnElement[bool]:
        return column.icontains(word, autoescape=True)

    keys = select(api_keys.c.id).where(holds(api_keys.c.label) | holds(api_keys.c.prefix))
    saying = select(memories.c.id).where(
        memories.c.id == _MEMORY_ID,
        memories.c.audience_id.in_(readable),
        LIVE,
        holds(memories.c.content),
    )
    return or_(*map(holds, _SEARCHED), _entry.key_id.in_(keys), saying.exists())


def _entry_json(row: Any, memory: Memory | None, readable: Collection[int]) -> Json:
    detail = dict(row.detail)
    name = detail.pop("name", None)
    if memory and memory.deleted_at is None and memory.audience_id in readable:
        name = preview(memory)
    private = memory and memory.visibility == "scope_agent"
    return dict(row._asdict()) | {
        "created_at": iso_time(row.created_at),
        "name": name,
        "detail": detail,
        "memory": memory and {"private_to": memory.agent_id if private else None},
    }
