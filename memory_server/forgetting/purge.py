"""Erasing memories for good."""

from collections.abc import Collection, Sequence

from pydantic import Field
from sqlalchemy import Connection, delete, select
from typing_extensions import TypedDict

from memory_server.access import Access, Caller
from memory_server.access.audit import audit
from memory_server.access.rules import ADMIN
from memory_server.errors import Forbidden, InvalidArguments, NotFound, Unavailable
from memory_server.fields import Name
from memory_server.forgetting import traces
from memory_server.forgetting.echoes import Echoes, withhold_echoes
from memory_server.forgetting.stand_ins import REST
from memory_server.host import Host
from memory_server.ledger.rows import chunks
from memory_server.ledger.tables import whole_schema
from memory_server.ledger.tables.memories import audiences, changes, memories
from memory_server.ledger.tables.tombstones import tombstones
from memory_server.ledger.tables.tools import documents
from memory_server.operation import Scoped, operation

_FED_TO = select(changes.c.audience_id).distinct()


class PurgeRequest(Scoped):
    ids: list[Name] = Field(default_factory=list, max_length=10_000)
    """The memories to erase, deleted or not."""
    everything: bool = False
    """Erase the whole namespace, which must be named."""
    allow_resend: bool = False
    """With `everything`: take the same messages again afterwards, as for a fresh import."""


class PurgeResponse(TypedDict):
    purged: int
    withheld: list[str]  # replies that may repeat it: hidden, and not erased
    still_said_in: list[str]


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
        if request.everything:
            purged, echoes = _purge_namespace(host, access, request.allow_resend), Echoes()
        else:
            purged, echoes = _purge_memories(host, access, request.ids)
        try:
            traces.erase_traces(host, access)
        except Unavailable as error:
            raise Unavailable(
                f"{error.message}. The text is out of every answer but may still be in a file; "
                "repeat this purge to finish it."
            ) from None
    return PurgeResponse(
        purged=purged, withheld=echoes.withheld, still_said_in=echoes.still_said_in
    )


def _purge_memories(host: Host, access: Access, ids: Sequence[str]) -> tuple[int, Echoes]:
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
    with host.ledger.write() as transaction:
        connection, ledger_ids = transaction.connection, [memory.id for memory in chosen.values()]
        ever_in = {memory.audience_id for memory in chosen.values()}
        for stand_in in (memory for memory in chosen.values() if memory.source == REST):
            transaction.delete(stand_in)  # which ties the hidden whole to it
        echoes = withhold_echoes(host.index, transaction, access, chosen.values(), erase=True)
        for rows in chunks(transaction.purge(chosen)):
            ever_in.update(connection.scalars(_FED_TO.where(changes.c.row.in_(rows))))
        connection.execute(delete(documents).where(documents.c.mirror_id.in_(ledger_ids)))
        audit(connection, access, "purge", "memory", *ledger_ids, audiences=sorted(ever_in))
        traces.mark(host, ever_in)
    return len(chosen), echoes


def _purge_namespace(host: Host, access: Access, allow_resend: bool) -> int:
    ids = [audience.id for audience in host.ledger.audiences(access.tenant, access.namespace)]
    traces.mark(host, ids)
    held = host.database.read(select(memories.c.row).where(memories.c.audience_id.in_(ids)))
    for rows in chunks((row for (row,) in held), 2000):  # so that other writes get a turn
        with host.ledger.write() as transaction:
            transaction.purge(rows)
    with host.database.write() as connection:
        _delete_the_rest(connection, access, ids)
        if allow_resend:
            connection.execute(delete(tombstones).where(tombstones.c.audience_id.in_(ids)))
        detail = {"memories": len(held), "audiences": ids}
        audit(connection, access, "purge", "namespace", access.namespace, **detail)
    return len(held)


def _delete_the_rest(connection: Connection, access: Access, audience_ids: Collection[int]) -> None:
    """Every table that is kept by namespace or by audience, so that none can be overlooked."""
    for table in reversed(whole_schema().sorted_tables):
        if table in (audiences, memories, tombstones) or table.name == "api_keys":
            continue
        if "namespace" in table.c:
            here = (table.c.tenant == access.tenant, table.c.namespace == access.namespace)
            connection.execute(delete(table).where(*here))
        for key in table.foreign_keys:
            if key.column.table is audiences:
                connection.execute(delete(table).where(key.parent.in_(audience_ids)))
