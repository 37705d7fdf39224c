"""Erasing memories for good."""

import threading
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from pydantic import Field
from sqlalchemy import Connection, delete, exists, func, select
from typing_extensions import TypedDict

from memory_server.access import Access, Caller
from memory_server.access.audit import audit
from memory_server.access.rules import ADMIN
from memory_server.errors import Forbidden, InvalidArguments, NotFound, Unavailable
from memory_server.fields import Name, OptionalName
from memory_server.host import Host
from memory_server.ledger.rows import chunks
from memory_server.ledger.tables import whole_schema
from memory_server.ledger.tables.access import audit_log
from memory_server.ledger.tables.memories import audiences, changes, memories
from memory_server.ledger.tables.tools import documents
from memory_server.operation import Arguments, operation
from memory_server.records import Audience

_ONE_AT_A_TIME = threading.Lock()
_FED_TO = select(changes.c.audience_id).distinct()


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
    if request.everything:
        if not request.namespace:
            raise InvalidArguments("namespace: must be named to erase everything in it")
        if caller.kind not in ("owner", "admin", "tenant") or access.agent_id:
            raise Forbidden("Erasing a namespace needs a tenant's key")
    with _ONE_AT_A_TIME:
        if request.everything:
            purged = _purge_namespace(host, access)
        else:
            purged = _purge_memories(host, access, request.ids)
        try:
            _erase_traces(host, access)
        except Unavailable as error:
            raise Unavailable(
                f"{error.message}. The text is out of every answer but may still be in a file; "
                "repeat this purge to finish it."
            ) from None
    return PurgeResponse(purged=purged)


def _purge_memories(host: Host, access: Access, ids: Sequence[str]) -> int:
    access.require_trust(ADMIN, "purge memories", writing=True)
    repeated = bool(_marked(host, access))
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
        for rows in chunks(transaction.purge(chosen)):
            ever_in.update(connection.scalars(_FED_TO.where(changes.c.row.in_(rows))))
        connection.execute(delete(documents).where(documents.c.mirror_id.in_(ledger_ids)))
        audit(connection, access, "purge", "memory", *ledger_ids, audiences=sorted(ever_in))
        _mark(host, ever_in)
    return len(chosen)


def _purge_namespace(host: Host, access: Access) -> int:
    ids = [audience.id for audience in host.ledger.audiences(access.tenant, access.namespace)]
    _mark(host, ids)
    held = host.database.read(select(memories.c.row).where(memories.c.audience_id.in_(ids)))
    for rows in chunks((row for (row,) in held), 2000):  # so that other writes get a turn
        with host.ledger.write() as transaction:
            transaction.purge(rows)
    with host.database.write() as connection:
        _delete_the_rest(connection, access, ids)
        detail = {"memories": len(held), "audiences": ids}
        audit(connection, access, "purge", "namespace", access.namespace, **detail)
    return len(held)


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


def _marker(host: Host, audience_id: int) -> Path:
    return host.settings.data_dir / f"purging-{audience_id}"


def _mark(host: Host, audience_ids: Iterable[int]) -> None:
    """Note whose files are still to be erased, so that a purge that is cut short can go on."""
    for audience_id in audience_ids:
        _marker(host, audience_id).touch()


def _marked(host: Host, access: Access) -> list[Audience]:
    places = host.ledger.audiences(access.tenant, access.namespace)
    return [audience for audience in places if _marker(host, audience.id).exists()]


def _mark_those_of_other_servers(host: Host) -> None:
    """A data folder that has not looked before holds nothing of earlier purges."""
    seen = host.settings.data_dir / "purges-seen"
    newest = host.database.read(select(func.max(audit_log.c.id)))[0][0] or 0
    last = int(seen.read_text() or 0) if seen.exists() else None
    if last is not None:
        since = (audit_log.c.id > last, audit_log.c.id <= newest, audit_log.c.action == "purge")
        details = host.database.read(select(audit_log.c.detail).where(*since))
        _mark(host, {each for (detail,) in details for each in detail.get("audiences", ())})
    if last != newest:
        seen.write_text(str(newest))


def follow_purges(host: Host) -> None:
    """Erase from this machine's files what was purged through any server of the database."""
    with _ONE_AT_A_TIME:
        _mark_those_of_other_servers(host)
        markers = list(host.settings.data_dir.glob("purging-*"))
        if ids := [int(marker.name.removeprefix("purging-")) for marker in markers]:
            host.stores.erase(host.ledger.audiences_where(audiences.c.id.in_(ids)))
            host.index.erase_forgotten()
            for marker in markers:
                marker.unlink()


def _erase_traces(host: Host, access: Access) -> None:
    """A store's `forget` may leave bytes in its files, so its folder is built again."""
    if host.database.shared:
        _mark_those_of_other_servers(host)  # and this one's, which is then not erased twice
    places = _marked(host, access)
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
    for audience in places:
        _marker(host, audience.id).unlink(missing_ok=True)
