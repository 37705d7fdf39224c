"""The tools `list` and `stats`."""

import base64
import time
from collections import Counter
from typing import Literal

from pydantic import Field, TypeAdapter
from sqlalchemy import ColumnElement, func, select, tuple_

from memory_server.access import Access, Caller
from memory_server.core.errors import InvalidArguments
from memory_server.core.fields import Moment, OptionalName
from memory_server.core.records import Memory
from memory_server.host import Host
from memory_server.ledger.ordering import first_rows, memories_at
from memory_server.ledger.rows import LIVE
from memory_server.ledger.tables.memories import memories
from memory_server.operation import operation
from memory_server.operations.memories.shapes import (
    Json,
    Scope,
    Status,
    memories_json,
    with_passage,
)
from memory_server.operations.tools.spec import ToolArguments, tool
from memory_server.recall.filters import CURRENT, has_status

MAX_LIMIT = 50
NO_AGENT = "(none)"

_column = memories.c


class FilterRequest(ToolArguments):
    scope: Scope | None = "agent"
    """agent: what you wrote. fleet: your fleet's. all needs trust 2."""
    fleet_id: OptionalName = None
    memory_type: OptionalName = None
    status: Status | None = None
    include_deleted: bool = False


class ListRequest(FilterRequest):
    written_by: OptionalName = None
    run_id: OptionalName = None
    weight_min: float | None = None
    weight_max: float | None = None
    created_after: Moment | None = None
    created_before: Moment | None = None
    sort: Literal["created_at", "weight", "recall_count"] = "created_at"
    order: Literal["asc", "desc"] = "desc"
    limit: int = 25
    cursor: str | None = Field(None, max_length=200)
    offset: int = Field(0, ge=0, le=1_000_000)


@tool("list", read_only=True, unlisted=("offset", "run_id"))
def list_tool(host: Host, caller: Caller, request: ListRequest) -> Json:
    """Browse memories by their fields, up to 50 a page. Pass `next_cursor` back as `cursor` for
    more. To search by meaning, use recall."""
    access = request.access(host, caller)
    found, cursor = page(host, access, request, min(max(request.limit, 1), MAX_LIMIT))
    results = [with_passage(shape) for shape in memories_json(host, found)]
    return {"count": len(found), "results": results, "next_cursor": cursor, "scope": request.scope}


class PageRequest(ListRequest):
    limit: int = Field(50, ge=1, le=500)
    current: bool = False
    """Leave out what is outdated or expired."""


@operation()
def page_memories(host: Host, caller: Caller, request: PageRequest) -> Json:
    """List memories by their fields, with their whole texts."""
    current = [CURRENT.params(now=time.time())] if request.current else []
    found, cursor = page(host, request.access(host, caller), request, request.limit, *current)
    return {"items": memories_json(host, found), "next_cursor": cursor}


@tool("stats", read_only=True)
def stats(host: Host, caller: Caller, request: FilterRequest) -> Json:
    """Count memories, in total and by type, agent and status."""
    access = request.access(host, caller)
    ids = access.audience_ids()
    conditions = _conditions(access, request)
    kinds = _column["agent_id", "fleet_id", "memory_type", "status"]
    counting = select(*kinds, func.count()).where(*conditions).group_by(*kinds)
    by_type: Counter[str] = Counter()
    by_agent: Counter[str] = Counter()
    by_status: Counter[str] = Counter()
    live = request.status != "deleted"
    for audience_id in ids if live else ():
        one = counting.where(_column.audience_id == audience_id, LIVE)
        for agent_id, _, memory_type, status, count in host.database.read(one):
            by_type[memory_type] += count
            by_agent[agent_id or NO_AGENT] += count
            by_status[status] += count
    counts: Json = {"total": by_type.total(), "by_type": dict(by_type)}
    counts |= {"by_agent": dict(by_agent), "by_status": dict(by_status)}
    if (request.include_deleted or not live) and access.sees_deleted:
        gone = select(func.count()).where(_column.audience_id.in_(ids), ~LIVE, *conditions)
        counts["deleted"] = host.database.read(gone)[0][0]
        counts["total_including_deleted"] = counts["total"] + counts["deleted"]
    return counts | {"scope": request.scope}


def _conditions(access: Access, request: FilterRequest) -> list[ColumnElement[bool]]:
    """Turn a selection into conditions. With no scope, all that the caller may read passes."""
    conditions = access.scope(request.scope, request.fleet_id)
    if request.memory_type:
        conditions.append(_column.memory_type == request.memory_type)
    if request.status and request.status != "deleted":
        conditions.append(has_status(request.status))
    return conditions


def page(
    host: Host, access: Access, request: ListRequest, limit: int, *more: ColumnElement[bool]
) -> tuple[list[Memory], str | None]:
    """Load one page, and make the cursor of the next if there is one."""
    ids = access.audience_ids()
    conditions = _conditions(access, request) + _narrower(access, request) + list(more)
    if request.sort == "recall_count":
        host.recalls.flush()
    key, descending = _column[request.sort, "row"], request.order == "desc"
    if request.cursor:
        last = _read_cursor(request)
        conditions.append(tuple_(*key) < last if descending else tuple_(*key) > last)
    states = [] if request.status == "deleted" else [LIVE]
    wants_deleted = request.status == "deleted" or (request.include_deleted and not request.status)
    if wants_deleted and access.sees_deleted:
        states.append(~LIVE)
    end = request.offset + limit
    rows = first_rows(
        host.ledger,
        ids,
        end + 1,
        *conditions,
        states=states,
        sort=request.sort,
        descending=descending,
    )
    found, cursor = memories_at(host.ledger, rows[request.offset : end]), None
    if found and len(rows) > end:
        cursor = _write_cursor(request, getattr(found[-1], request.sort), found[-1].row)
    return [memory for memory in found if access.permits("read", memory)], cursor


def _narrower(access: Access, request: ListRequest) -> list[ColumnElement[bool]]:
    conditions = []
    if author := request.written_by:
        if request.scope == "agent" and access.agent_id not in (None, author):
            raise InvalidArguments("written_by: another agent's memories need scope fleet or all")
        conditions.append(_column.agent_id == author)
    if request.run_id:
        conditions.append(_column.run_id == request.run_id)
    if request.weight_min is not None:
        conditions.append(_column.weight >= request.weight_min)
    if request.weight_max is not None:
        conditions.append(_column.weight <= request.weight_max)
    if request.created_after:
        conditions.append(_column.created_at >= request.created_after.timestamp())
    if request.created_before:
        conditions.append(_column.created_at <= request.created_before.timestamp())
    return conditions


_CURSOR = TypeAdapter(tuple[str, str, float, int])


def _write_cursor(request: ListRequest, value: float, row: int) -> str:
    place = _CURSOR.dump_json((request.sort, request.order, float(value), row))
    return base64.urlsafe_b64encode(place).decode()


def _read_cursor(request: ListRequest) -> tuple[float, int]:
    try:
        sort, order, value, row = _CURSOR.validate_json(
            base64.urlsafe_b64decode(request.cursor or "")
        )
    except ValueError:
        raise InvalidArguments("cursor: not a next_cursor of this server") from None
    if (sort, order) != (request.sort, request.order) or not 0 < row < 2**63:
        raise InvalidArguments("cursor: belongs to another sort or order")
    return value, row
