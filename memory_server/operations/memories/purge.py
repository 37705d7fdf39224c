"""Erasing memories for good."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NotRequired

from pydantic import Field
from sqlalchemy import Connection, delete, func, select
from typing_extensions import TypedDict

from memory_server.access import Access, Caller
from memory_server.access.audit import audit
from memory_server.access.rules import ADMIN
from memory_server.core.errors import Forbidden, InvalidArguments, NotFound, Unavailable
from memory_server.core.fields import Name
from memory_server.core.records import Memory
from memory_server.forgetting.quotes import Reach, repeated_in_projects, set_apart
from memory_server.host import Host
from memory_server.ledger import Transaction
from memory_server.ledger.rows import chunks
from memory_server.ledger.tables.memories import audiences, changes, memories
from memory_server.ledger.tables.tombstones import tombstones
from memory_server.ledger.tables.tools import documents
from memory_server.operation import Scoped, operation
from memory_server.operations.memories import traces
from memory_server.schema import abandoned_tables, whole_schema

_FED_TO = select(changes.c.audience_id).distinct()


class PurgeRequest(Scoped):
    ids: list[Name] = Field(default_factory=list, max_length=10_000)
    """The memories to erase, deleted or not."""
    everything: bool = False
    """Erase the whole namespace, which must be named."""
    allow_resend: bool = False
    """With `everything`: take the same messages again afterwards, as for a fresh import."""
    dry_run: bool = False
    """Change nothing, and answer with what would be erased and hidden."""


class PurgeResponse(TypedDict):
    purged: int  # of those named
    erased: list[str]  # those of `ids`, what was derived from them, and what quotes them
    withheld: list[str]  # replies that may repeat it: hidden, and not erased
    still_said_in: list[str]
    namespaces: NotRequired[dict[str, str]]  # of the last two, where that is a project
    texts: NotRequired[dict[str, str]]  # in a dry run, what each of `erased` would lose


class _RollBack(Exception):
    """Ends the transaction of a dry run."""


@operation("POST /purge")
def purge(host: Host, caller: Caller, request: PurgeRequest) -> PurgeResponse:
    """Erase memories or a namespace, with history and all that was derived, from every file."""
    if request.everything == bool(request.ids):
        raise InvalidArguments("ids: give either ids or everything")
    if request.allow_resend and not request.everything:
        raise InvalidArguments("allow_resend: goes only with everything")
    access = request.access(host, caller)
    if request.everything:
        if not request.namespace:
            raise InvalidArguments("namespace: must be named to erase everything in it")
        if caller.kind not in ("owner", "admin", "tenant") or access.agent_id:
            raise Forbidden("Erasing a namespace needs a tenant's key")
    with traces.ONE_AT_A_TIME:
        named = [] if request.everything else _named(host, access, request.ids)
        if not request.dry_run:
            host.plugins.hook.memdock_purging(host=host, access=access)
        host.recalls.flush()
        if request.everything:
            purged, reach = _purge_namespace(host, access, request)
        else:
            if not request.dry_run:
                host.recent_purges.add(host.ledger, named)
            purged, reach = len(named), _purge_memories(host, access, named, request.dry_run)
        try:
            if not request.dry_run:
                traces.erase_traces(host, access)
        except Unavailable as error:
            raise Unavailable(
                f"{error.message}. The text is out of every answer but may still be in a file; "
                "repeat this purge to finish it."
            ) from None
    readable = access.reply_audience_ids()
    texts = {m.id: m.content for m in reach.erased if m.audience_id in readable}
    response = PurgeResponse(
        purged=purged,
        erased=list(texts),
        withheld=list(reach.withheld if request.dry_run else reach.withheld.values()),
        still_said_in=reach.still_said_in,
    )
    if namespaces := access.namespaces_of([*response["withheld"], *reach.still_said_in]):
        response["namespaces"] = namespaces
    if request.dry_run:
        response["texts"] = texts
    return response


def _named(host: Host, access: Access, ids: Sequence[str]) -> list[Memory]:
    access.require_trust(ADMIN, "purge memories", writing=True)
    repeated = bool(traces.marked(host, access))
    chosen = {}
    for memory_id in ids:
        try:
            memory = access.memory(memory_id, deleted_too=True)
        except NotFound:
            if not repeated:
                raise
        else:
            access.require("delete", memory)
            chosen[memory.row] = memory
    return list(chosen.values())


def _purge_memories(host: Host, access: Access, chosen: Sequence[Memory], dry_run: bool) -> Reach:
    with suppress(_RollBack), host.ledger.write() as transaction:
        connection, ledger_ids = transaction.connection, [memory.id for memory in chosen]
        ever_in = {memory.audience_id for memory in chosen}
        reach = set_apart(host.index, transaction, access, chosen)
        if dry_run:
            raise _RollBack
        for rows in chunks(transaction.purge([memory.row for memory in reach.erased])):
            ever_in.update(connection.scalars(_FED_TO.where(changes.c.row.in_(rows))))
        connection.execute(delete(documents).where(documents.c.mirror_id.in_(ledger_ids)))
        audit(connection, access, "purge", "memory", *ledger_ids, audiences=sorted(ever_in))
        traces.mark(host, ever_in)
    return reach


def _purge_quotes_in_projects(host: Host, access: Access, dry_run: bool) -> Reach:
    """Purge the memories that projects repeat, and report on the projects alone."""
    with host.database.snapshot() as connection:
        reading = Transaction(connection, None, None, None)
        repeated, also_said = repeated_in_projects(reading, access.tenant, access.namespace)
    reach = _purge_memories(host, access, repeated, dry_run) if repeated else Reach([], {}, [])
    erased = [memory for memory in reach.erased if memory.namespace != access.namespace]
    readable, taken = access.reply_audience_ids(), {*reach.withheld, *(m.id for m in erased)}
    stay = [m.id for m in also_said if m.audience_id in readable and m.id not in taken]
    return Reach(erased, reach.withheld, stay)


def _purge_namespace(host: Host, access: Access, request: PurgeRequest) -> tuple[int, Reach]:
    ids = [audience.id for audience in host.ledger.audiences(access.tenant, access.namespace)]
    here = memories.c.audience_id.in_(ids)
    [(count,)] = host.database.read(select(func.count()).where(here))
    if request.allow_resend and not request.dry_run:
        host.recent_purges.clear(access)
    elif not request.dry_run:
        host.recent_purges.add_namespace(access)
    reach = _purge_quotes_in_projects(host, access, request.dry_run)
    held = dict(host.database.read(select(memories.c.id, memories.c.row).where(here)))
    reach.withheld = {id: hidden for id, hidden in reach.withheld.items() if hidden not in held}
    if request.dry_run:
        return count, reach
    traces.mark(host, ids)
    for rows in chunks(held.values(), 2000):  # so that other writes get a turn
        with host.ledger.write() as transaction:
            transaction.purge(rows)
    with host.database.write() as connection:
        _delete_the_rest(connection, access, ids)
        if request.allow_resend:
            connection.execute(delete(tombstones).where(tombstones.c.audience_id.in_(ids)))
        reached = sorted({*ids, *(memory.audience_id for memory in reach.erased)})
        detail = {"memories": count, "audiences": reached}
        audit(connection, access, "purge", "namespace", access.namespace, **detail)
    return count, reach


def _delete_the_rest(connection: Connection, access: Access, audience_ids: Collection[int]) -> None:
    """Delete the namespace's rows of every table that is kept by namespace or audience."""
    for table in [*abandoned_tables(connection), *reversed(whole_schema().sorted_tables)]:
        if table in (audiences, memories, tombstones) or table.name == "api_keys":
            continue
        if "namespace" in table.c:
            here = (table.c.tenant == access.tenant, table.c.namespace == access.namespace)
            connection.execute(delete(table).where(*here))
        for key in table.foreign_keys:
            if key.target_fullname == "audiences.id":
                connection.execute(delete(table).where(key.parent.in_(audience_ids)))
