"""Memories, search and tuning."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, Literal, get_args

from pydantic import Field

from memory_server.api import (
    Arguments,
    BadRequest,
    Caller,
    Conflict,
    Forbidden,
    Forwarded,
    Host,
    Json,
    Name,
    OptionalName,
    Reply,
    Status,
    operation,
)


@contextmanager
def _plain_refusals() -> Iterator[None]:
    """Give every refusal the one code that Caura's routes have, where its tools have several."""
    try:
        yield
    except Forbidden as error:
        raise Forbidden(error.message) from None


class Create(Forwarded):
    to = "write_memory"


@operation("POST /api/v1/memories", status=201, headers={"Idempotency-Key": "attempt_id"})
def caura_create(host: Host, caller: Caller, request: Create) -> Json:
    """Write one memory. An exact duplicate is a 409 that ends in the existing id."""
    result: Json = request.forward(host, caller)
    if existing := result.get("existing_id"):
        raise Conflict(f"This memory already exists: {existing}", {"existing_id": existing})
    return result


class Bulk(Forwarded):
    to = "memory_write"
    fixed: ClassVar[Json] = {"content": None}
    attempt_id: str | None = None


@operation("POST /api/v1/memories/bulk", headers={"X-Bulk-Attempt-Id": "attempt_id"})
def caura_bulk(host: Host, caller: Caller, request: Bulk) -> Reply:
    """Write up to 100 memories. The status is 207 if some of them failed and some did not."""
    if request.attempt_id is None:
        raise BadRequest("The header X-Bulk-Attempt-Id is needed; send the same one on a retry")
    with _plain_refusals():
        result = request.forward(host, caller)
    for item in result["results"]:
        item["client_request_id"] = f"{request.attempt_id}:{item['index']}"
    return Reply(result, 207 if 0 < result["errors"] < len(result["results"]) else 200)


class Search(Forwarded):
    to = "search_memories"
    fixed: ClassVar[Json] = {"fleet_id": None, "include_brief": False}
    query: str = Field(min_length=1, max_length=5000)
    memory_type_filter: OptionalName = None
    status_filter: Status | None = None
    caller_agent_id: OptionalName = None
    """Read as this agent. `filter_agent_id` only filters by author."""
    items_alias: bool = True

    def renamed(self) -> Json:
        given = {
            "memory_type": self.memory_type_filter,
            "status": self.status_filter,
            "agent_id": self.caller_agent_id,
        }
        return {name: value for name, value in given.items() if value}


@operation("POST /api/v1/search")
def caura_search(host: Host, caller: Caller, request: Search) -> Json:
    """Search, as the tool `recall` does."""
    found = request.forward(host, caller, **request.renamed())
    if warning := found.pop("warning", None):
        found["warnings"] = [{"code": "top_k_clamped", "message": warning}]
    return {"items": found.pop("results"), **found}


@operation("POST /api/v1/recall")
def caura_brief(host: Host, caller: Caller, request: Search) -> Json:
    """Search, and answer the query from the results."""
    found = request.forward(host, caller, **request.renamed(), include_brief=True)
    names = ("memories", "items") if request.items_alias else ("memories",)
    return {**found["brief"], **dict.fromkeys(names, found["results"])}


class Selection(Forwarded):
    agent_id: OptionalName = None
    scope: Literal["agent", "fleet", "all"] | None = None
    """Without one: all that the caller may read, or what `agent_id` wrote."""


class List(Selection):
    to = "page_memories"
    written_by: OptionalName = None


@operation("GET /api/v1/memories")
def caura_list(host: Host, caller: Caller, request: List) -> Json:
    """List memories, as the tool `list` does."""
    if request.scope is None:
        request.written_by = request.written_by or request.agent_id
    return dict(request.forward(host, caller))


class Count(Selection):
    to = "memory_stats"


@operation("GET /api/v1/memories/stats")
def caura_count(host: Host, caller: Caller, request: Count) -> Json:
    """Count memories, as the tool `stats` does."""
    request.scope = request.scope or ("agent" if request.agent_id else None)
    counts: Json = request.forward(host, caller)
    del counts["scope"]
    return counts


class One(Arguments):
    agent_id: OptionalName = None
    memory_id: Name

    def manage(self, host: Host, caller: Caller, op: str) -> Json:
        with _plain_refusals():
            return dict(host.run("memory_manage", caller, dict(self, op=op)))


@operation("GET /api/v1/memories/{memory_id}")
def caura_read(host: Host, caller: Caller, request: One) -> Json:
    """Read one memory."""
    return request.manage(host, caller, "read")


class Update(Forwarded):
    to = "update_memory"


@operation("PATCH /api/v1/memories/{memory_id}")
def caura_update(host: Host, caller: Caller, request: Update) -> Json:
    """Change the fields that are given. Null clears a title, a date or a triple."""
    return dict(request.forward(host, caller))


class Transition(One):
    status: str


@operation("PATCH /api/v1/memories/{memory_id}/status")
def caura_transition(host: Host, caller: Caller, request: Transition) -> Json:
    """Set a memory's status."""
    if request.status not in get_args(Status):
        raise BadRequest(f"status: must be one of {', '.join(get_args(Status))}")
    return request.manage(host, caller, "transition")


@operation("DELETE /api/v1/memories/{memory_id}", status=204)
def caura_delete(host: Host, caller: Caller, request: One) -> None:
    """Delete a memory. The tool `manage` can restore it."""
    request.manage(host, caller, "delete")


class Tune(Forwarded):
    to = "agent_tune"


@operation("PATCH /api/v1/agents/{agent_id:path}/tune")
def caura_tune(host: Host, caller: Caller, request: Tune) -> Json:
    """Set an agent's defaults for recall, as the tool `tune` does."""
    return dict(request.forward(host, caller))
