"""One folder and the shared memories that it mirrors."""

import logging
import socket
import threading
from collections.abc import Collection
from typing import Any

from memory_server.api import Host, Ledger
from memory_server.api.text import content_hash
from plugin_bridge.mirror.folder import Folder, is_watched
from plugin_bridge.mirror.from_files import take_in
from plugin_bridge.mirror.repository import Repository
from plugin_bridge.mirror.selection import mirrored
from plugin_bridge.mirror.settings import MirrorSettings
from plugin_bridge.mirror.to_files import FileWriter
from plugin_bridge.mirror.tracking import Tracking, erase_purged

log = logging.getLogger(__name__)


class Mirror:
    def __init__(self, ledger: Ledger, settings: MirrorSettings, index: Any = None) -> None:
        assert settings.dir
        self.settings = settings
        self.folder = Folder(settings.dir)
        self.repository = Repository(self.folder, settings)
        self.shared = mirrored(ledger, settings, index)
        machine = socket.gethostname() if ledger.database.shared else None
        name = repr((settings.tenant, settings.namespace, settings.fleet, machine))
        self.tracking = Tracking(ledger.database, content_hash(name))
        self.files_lock = threading.RLock()  # never held while waiting for the network
        self.sync_lock = threading.Lock()
        self.failure: str | None = None
        self.sync_failed = False
        self._cursor: Any = None  # how far the ledger has been followed

    def reconcile(self, paths: Collection[str] | None = None) -> tuple[int, int]:
        """Read these files, or all that changed, then write those that are out of date.

        Returns how many memories changed, and how many files were written."""
        with self.files_lock:
            since, self._cursor = self._cursor, None  # so that after a failure all is compared
            self.folder.root.mkdir(parents=True, exist_ok=True)
            changed = self._changed(paths if since else None)
            if None in changed.values():  # a file that is gone may have a new name by now
                changed = self._changed(None)
            authors = self.repository.authors(changed) if changed else {}
            taken = take_in(self.folder, self.shared, self.tracking, changed, authors)
            cursor = self.shared.cursor()
            rows = self.shared.changed_since(since) if since else None
            rows = self._stale() if rows is None else rows
            written = FileWriter(self.folder, self.shared, self.tracking).write(rows)
            self._cursor, self.failure = cursor, None
            return taken, written

    def pending(self) -> tuple[int, int]:
        """How many files, and how many memories, changed since the last pass."""
        with self.files_lock:
            rows = self._stale()
            tracked = {each.memory_row for each in self.tracking.among("memory_row", rows)}
            return len(self._changed(None)), len(tracked | self.shared.among(rows).keys())

    def erase(self) -> None:
        """Remove what a purge erased. A purge trims the feed, so the whole state is compared."""
        with self.files_lock:
            self._cursor = None
            try:
                self.reconcile()
            except Exception as error:  # the rest of the purge must go on
                self.report(error)

    def report(self, error: Exception) -> None:
        """Log and keep a failure, without the error's message: file names are made of titles."""
        cause = getattr(error, "strerror", None) or type(error).__name__
        if (failure := f"the folder is not kept up to date: {cause}") != self.failure:
            log.warning("Mirror: %s", failure)
        self.failure = failure

    def problem(self) -> str | None:
        """Say what is wrong. Every caller may read this, so it names no file and no remote."""
        unread = len(self.tracking.problems())
        found = (
            self.failure,
            unread and f"{unread} of its files cannot be used; `memdock sync --dry-run` says why",
            self.sync_failed and "the last sync did not finish; `memdock sync` says why",
        )
        return "; ".join(each for each in found if isinstance(each, str)) or None

    def _stale(self) -> set[int]:
        """Compare every memory with its file, and return the rows that differ."""
        files = self.tracking.write_times()
        live, known = self.shared.update_times(), self.shared.ledger.update_times(files)
        followed = (row for row, (state, _) in files.items() if state in ("live", "deleted"))
        return {row for row, at in live.items() if row not in files or files[row][1] != at} | {
            row for row in followed if files[row][1] != known.get(row)
        }

    def _changed(self, paths: Collection[str] | None) -> dict[str, str | None]:
        known = self.tracking.stamps(paths)
        now: dict[str, str | None]
        if paths is None:
            now = dict.fromkeys(known) | dict(self.folder.scan())
        else:
            now = {path: self.folder.stamp(path) for path in paths if is_watched(path)}
        return {path: stamp for path, stamp in now.items() if stamp != known.get(path)}


class _Opened(dict[str, Mirror]):
    """A host's mirror, once it has been asked for."""


def mirror_of(host: Host) -> Mirror | None:
    opened = host.singleton(_Opened)
    if not opened and (settings := host.settings.section(MirrorSettings)).dir:
        opened.setdefault("mirror", Mirror(host.ledger, settings, host.index))
    return opened.get("mirror")


def erase(host: Host) -> None:
    for mirror in host.singleton(_Opened).values():  # a worker keeps none
        mirror.erase()
    erase_purged(host.ledger)
