"""`GET /memories` and `DELETE /memories/{id}`."""

from contextlib import suppress
from typing import Any, NotRequired

from pydantic import Field, model_validator
from typing_extensions import TypedDict

from memory_server.access import Caller
from memory_server.access.audit import audit
from memory_server.core.errors import NotFound
from memory_server.core.fields import Name
from memory_server.core.records import Memory, iso_time
from memory_server.forgetting.echoes import withhold_echoes
from memory_server.host import Host
from memory_server.ledger.ordering import first_rows, memories_at
from memory_server.ledger.rows import LIVE, select_memories
from memory_server.ledger.tables.memories import memories
from memory_server.operation import Scoped, operation
from memory_server.operations.memories import changes
from memory_server.operations.memories.stats import Stats, count_memories
from memory_server.stores.base_memory import display_row

_OTHER_PAGING = ("cursor", "skip", "start", "after", "before", "page_size", "per_page")


class ListRequest(Scoped):
    limit: int = Field(200, ge=1, le=10_000)
    offset: int = Field(0, ge=0, le=10_000_000)
    """How many of the newest to pass over."""
    page: int = Field(1, ge=1, le=100_000)
    """Counted from 1, in steps of `limit`."""

    @model_validator(mode="before")
    @classmethod
    def _no_other_paging(cls, given: Any) -> Any:
        """Refuse unknown paging fields, with which a client would get the first page for ever."""
        if unread := [name for name in _OTHER_PAGING if given.get(name)]:
            raise ValueError(f"{unread[0]} is not read; page with limit and offset")
        return given


class ListResponse(TypedDict):
    schema_version: int
    store_type: str
    items: list[dict[str, Any]]
    raw_items: list[dict[str, Any]]
    stats: Stats


@operation("GET /memories")
def list_memories(host: Host, caller: Caller, request: ListRequest) -> ListResponse:
    """The newest memories of a namespace, and the active store's own view of them."""
    audiences = request.access(host, caller).audiences()
    ids = [audience.id for audience in audiences]
    start = request.offset + (request.page - 1) * request.limit
    end = start + request.limit
    newest = memories_at(host.ledger, first_rows(host.ledger, ids, end)[start:])
    rows = [_row(m) for m in newest if m.audience_id in ids and m.deleted_at is None]
    store_rows = rows
    if feed := host.stores.active.feed:
        store_rows, timeout = [], host.settings.retrieve_timeout_seconds
        for audience in audiences:
            with suppress(Exception):  # a store that is down must not hide the ledger
                store_rows += feed.ask(audience, lambda store: store.rows(end), timeout)
        store_rows = store_rows[start:end]
    return ListResponse(
        schema_version=1,
        store_type=host.stores.active.spec.cls.__name__,
        items=[row | display_row(row) for row in rows],
        raw_items=store_rows,
        stats=count_memories(host, audiences),
    )


def _row(memory: Memory) -> dict[str, Any]:
    return {
        "id": memory.id,
        "external_id": memory.external_id,
        "content": memory.content,
        "summary": memory.title or memory.content[:200],
        "memory_type": memory.memory_type,
        "status": memory.status,
        "role": memory.role,
        "speaker": memory.speaker,
        "agent_id": memory.agent_id,
        "session_id": memory.session_id,
        "namespace": memory.namespace,
        "source": memory.source,
        "tags": memory.metadata.get("tags"),
        "timestamp": memory.timestamp.isoformat(),
        "created_at": iso_time(memory.created_at),
    }


class ForgetRequest(Scoped):
    id: Name
    """The ledger's id, or the caller's own."""


class ForgetResponse(TypedDict):
    deleted: bool
    id: str
    withheld: list[str]  # replies that repeat it
    still_said_in: list[str]
    namespaces: NotRequired[dict[str, str]]  # of those that are in a project


@operation("DELETE /memories/{id:path}")
def forget(host: Host, caller: Caller, request: ForgetRequest) -> ForgetResponse:
    """Take a memory, with what repeats it or was derived from it, out of every answer at once."""
    access = request.access(host, caller)
    memory, echoes = changes.delete(host, access, request.id)
    response = ForgetResponse(
        deleted=True, id=memory.id, withheld=echoes.withheld, still_said_in=echoes.still_said_in
    )
    if namespaces := access.namespaces_of([*echoes.withheld, *echoes.still_said_in]):
        response["namespaces"] = namespaces
    return response


class PersonsRequest(Scoped):
    id_prefixes: list[Name] = Field(min_length=1, max_length=50)
    """The start of each id, which must fit one memory."""


@operation()
def forget_for_person(host: Host, caller: Caller, request: PersonsRequest) -> dict[str, Any]:
    """Forget memories that an agent can read, whatever its trust level, as a person asked to."""
    access = request.access(host, caller)
    host.access(caller).require_operator("forget for a person")
    readable = select_memories(LIVE, memories.c.audience_id.in_(access.audience_ids()))
    chosen = []
    for prefix in dict.fromkeys(request.id_prefixes):
        found = host.ledger.find(readable.where(memories.c.id.startswith(prefix, autoescape=True)))
        if len(found) != 1:
            count = len(found) or "No"
            raise NotFound(f"{count} memories here have the id {prefix}. Nothing was removed.")
        chosen += found
    with host.ledger.write(actor=access.agent_id) as transaction:
        for memory in chosen:
            transaction.delete(memory)
        audit(transaction.connection, access, "delete", "memory", *(each.id for each in chosen))
        echoes = withhold_echoes(host.index, transaction, access, chosen)
    return {"ids": [memory.id for memory in chosen], "note": echoes.note()}
