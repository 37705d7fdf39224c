"""Erasing what was purged from this machine's files, also if another server purged it."""

import threading
from collections.abc import Iterable
from pathlib import Path

from sqlalchemy import delete, exists, func, select

from memory_server.access import Access, Caller
from memory_server.core.records import Audience
from memory_server.core.worker import Poller
from memory_server.host import Host
from memory_server.ledger.rows import told_of
from memory_server.ledger.tables.access import audit_log
from memory_server.ledger.tables.memories import audiences, changes, memories

ONE_AT_A_TIME = threading.Lock()


def _marker(host: Host, audience_id: int) -> Path:
    return host.settings.data_dir / f"purging-{audience_id}"


def mark(host: Host, audience_ids: Iterable[int]) -> None:
    """Note whose files are still to be erased, so that a purge that is cut short can go on."""
    for audience_id in audience_ids:
        _marker(host, audience_id).touch()


def marked(host: Host, access: Access) -> list[Audience]:
    places = host.ledger.audiences_where(told_of(access.tenant, access.namespace))
    return [audience for audience in places if _marker(host, audience.id).exists()]


def _mark_those_of_other_servers(host: Host) -> None:
    """Mark the audiences that any server has purged since the last look. A data folder that has not
    looked before holds nothing of earlier purges."""
    seen = host.settings.data_dir / "purges-seen"
    newest = host.database.read(select(func.max(audit_log.c.id)))[0][0] or 0
    last = int(seen.read_text() or 0) if seen.exists() else None
    if last is not None:
        since = (audit_log.c.id > last, audit_log.c.id <= newest, audit_log.c.action == "purge")
        details = host.database.read(select(audit_log.c.detail).where(*since))
        mark(host, {each for (detail,) in details for each in detail.get("audiences", ())})
    if last != newest:
        seen.write_text(str(newest))


def _erase_derived(host: Host, places: list[Audience], *namespaces: tuple[str, str]) -> None:
    """Have the plugins, the stores and the index drop what they keep of purged memories."""
    for tenant, namespace in {*namespaces, *((place.tenant, place.namespace) for place in places)}:
        access = host.access(Caller("owner", tenant), namespace)
        host.plugins.hook.memdock_erase(host=host, access=access)
    host.stores.erase(places)
    host.index.erase_forgotten()


def erase_traces(host: Host, access: Access) -> None:
    """Erase purged text from this machine's files. A store's `forget` may leave bytes in its files,
    so its folder is built again."""
    if host.database.shared:
        _mark_those_of_other_servers(host)  # and this one's, which is then not erased twice
    places = marked(host, access)
    _erase_derived(host, places, (access.tenant, access.namespace))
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


class PurgeFollower(Poller):
    """Erases what was purged through any server of the database."""

    name = "purges"

    def __init__(self, host: Host) -> None:
        super().__init__()
        self.host = host

    def step(self) -> bool:
        host = self.host
        with ONE_AT_A_TIME:
            _mark_those_of_other_servers(host)
            markers = list(host.settings.data_dir.glob("purging-*"))
            if ids := [int(marker.name.removeprefix("purging-")) for marker in markers]:
                _erase_derived(host, host.ledger.audiences_where(audiences.c.id.in_(ids)))
                for marker in markers:
                    marker.unlink()
        return False
