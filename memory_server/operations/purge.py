"""Erasing memories for good."""

from collections.abc import Collection, Sequence

from pydantic import Field
from sqlalchemy import Connection, delete, exists, select
from typing_extensions import TypedDict

from memory_server.access import Access, Caller
from memory_server.access.audit import audit
from memory_server.errors import Forbidden, InvalidArguments
from memory_server.fields import Name, OptionalName
from memory_server.host import Host
from memory_server.ledger.rows import chunks
from memory_server.ledger.tables import whole_schema
from memory_server.ledger.tables.memories import audiences, changes, memories
from memory_server.ledger.tables.tools import documents
from memory_server.operation import Arguments, operation
from memory_server.records import Audience


class PurgeRequest(Arguments):
    ids: list[Name] = Field(default_factory=list, max_length=10_000)
    """The memories to erase, deleted or not."""
    everything: bool = False
    """Erase the whole namespace, which must be named."""
    namespace: OptionalName = None
    agent_id: OptionalName = None


class PurgeResponse(TypedDict):
    purged: int


@operation("POST /purge")
def purge(host: Host, caller: Caller, request: PurgeRequest) -> PurgeResponse:
    """Erase memories or a namespace, with history and all that was derived, from every file."""
    if request.everything == bool(request.ids):
        raise InvalidArguments("ids: give either ids or everything")
    access = host.access(caller, request.namespace, request.agent_id)
    places = host.ledger.audiences(access.tenant, access.namespace)
    if request.everything:
        if not request.namespace:
            raise InvalidArguments("namespace: must be named to erase everything in it")
        if caller.kind not in ("owner", "admin", "tenant") or access.agent_id:
            raise Forbidden("Erasing a namespace needs a tenant's key")
        purged = _purge_namespace(host, access, places)
    else:
        purged = _purge_memories(host, access, request.ids)
    changed = set(host.ledger.audiences(access.tenant, access.namespace)) - set(places)
    wiped = {*purged.values(), *(audience.id for audience in changed)}
    _erase_traces(host, access, [a for a in places if request.everything or a.id in wiped])
    return PurgeResponse(purged=len(purged))


def _purge_memories(host: Host, access: Access, ids: Sequence[str]) -> dict[int, int]:
    """Returns the audience of each row."""
    chosen = [access.memory(memory_id, deleted_too=True) for memory_id in ids]
    for memory in chosen:
        access.require("delete", memory)
    with host.ledger.write() as transaction:
        transaction.purge([memory.row for memory in chosen])
        ledger_ids = [memory.id for memory in chosen]
        transaction.connection.execute(
            delete(documents).where(documents.c.mirror_id.in_(ledger_ids))
        )
        audit(transaction.connection, access, "purge", "memory", *ledger_ids)
    return {memory.row: memory.audience_id for memory in chosen}


def _purge_namespace(host: Host, access: Access, places: Sequence[Audience]) -> dict[int, int]:
    ids = [audience.id for audience in places]
    held = select(memories.c.row, memories.c.audience_id).where(memories.c.audience_id.in_(ids))
    purged = {row: audience for row, audience in host.database.read(held)}  # noqa: C416
    for rows in chunks(purged, 2000):  # in parts, so that other namespaces' writes get a turn
        with host.ledger.write() as transaction:
            transaction.purge(rows)
    with host.database.write() as connection:
        _delete_the_rest(connection, access, ids)
        audit(connection, access, "purge", "namespace", access.namespace, memories=len(purged))
    return purged


def _delete_the_rest(connection: Connection, access: Access, audience_ids: Collection[int]) -> None:
    """Every table that is kept by namespace or by audience, so that none can be overlooked."""
    for table in reversed(whole_schema().sorted_tables):
        if table in (audiences, memories) or table.name == "api_keys":
            continue
        if "namespace" in table.c:
            here = (table.c.tenant == access.tenant, table.c.namespace == access.namespace)
            connection.execute(delete(table).where(*here))
        for key in table.foreign_keys:
            if key.column.table is audiences:
                connection.execute(delete(table).where(key.parent.in_(audience_ids)))


def _erase_traces(host: Host, access: Access, places: Sequence[Audience]) -> None:
    """A store's `forget` may leave bytes in its files, so its folder is built again."""
    host.plugins.hook.memdock_erase(host=host, access=access)
    host.stores.erase(places)
    host.index.erase_forgotten()
    if not host.database.shared:  # other servers still need these changes
        spent = delete(changes).where(
            changes.c.audience_id.in_([audience.id for audience in places]),
            changes.c.seq.not_in(select(audiences.c.head)),
            ~exists().where(memories.c.row == changes.c.row),
        )
        with host.database.write() as connection:
            connection.execute(spent)
    host.database.scrub()
