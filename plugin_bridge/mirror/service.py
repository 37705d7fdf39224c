"""Keeping the mirror up to date for as long as the server runs."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from memory_server.api import Worker
from plugin_bridge.mirror.folder import is_hidden
from plugin_bridge.mirror.git import GitError
from plugin_bridge.mirror.mirror import Mirror
from plugin_bridge.mirror.sync import Sync, SyncRequest

log = logging.getLogger(__name__)

_LEDGER_POLL_MS, _QUIET_MS, _RETRY_SECONDS = 500, 150, 5


@contextmanager
def mirroring(mirror: Mirror) -> Iterator[None]:
    logging.getLogger("watchfiles").setLevel(logging.WARNING)  # it would log names made of titles
    with ExitStack() as running:
        if mirror.settings.sync_at_start_and_stop:
            running.callback(_sync, mirror)
            running.enter_context(Worker("mirror sync", lambda: _sync(mirror), grace=None))
        watcher: Worker = Worker("mirror", lambda: _follow(mirror, watcher.closed), grace=None)
        running.enter_context(watcher)
        yield


def _sync(mirror: Mirror) -> None:
    if Sync(mirror, SyncRequest()).run().error:
        log.warning("The mirror's sync did not finish; `memdock sync` says why")


def _follow(mirror: Mirror, stopping: threading.Event) -> float:
    """Prepare the folder and watch it. Returns the seconds until it is to be watched again."""
    try:
        with mirror.files_lock:
            try:
                mirror.repository.prepare()
            except GitError:
                mirror.sync_failed = True  # the files are of use without Git too
        _watch(mirror, stopping)
    except Exception as error:
        mirror.report(error)
        return _RETRY_SECONDS
    return 0


def _watch(mirror: Mirror, stopping: threading.Event) -> None:
    """Watch the folder until a stop, or until it is replaced and must be watched afresh."""
    import watchfiles

    root, settings = mirror.folder.root, mirror.settings

    def relative(path: str) -> str:
        return Path(path).relative_to(root).as_posix()

    identity, seen = root.stat().st_ino, None
    for events in watchfiles.watch(
        root,
        watch_filter=lambda _, path: not is_hidden(f"{relative(path)}/"),
        step=_QUIET_MS,
        rust_timeout=_LEDGER_POLL_MS,
        yield_on_timeout=True,
        stop_event=stopping,
        ignore_permission_denied=True,
    ):
        if not root.exists() or root.stat().st_ino != identity:
            return
        if mirror.folder.in_manual_merge():
            seen = None
            continue
        paths = {relative(path) for _, path in events}
        state = mirror.shared.ledger.audiences(settings.tenant, settings.namespace)
        if seen is None or any(_may_be_folder(root / path) for path in paths):
            mirror.reconcile()
        elif paths or state != seen or mirror.failure:
            mirror.reconcile(paths)
        seen = state


def _may_be_folder(path: Path) -> bool:
    """Tell whether an event may be a folder's, whose move reports none of its files."""
    return path.is_dir() or not (path.suffix or path.exists())
