"""Carries the purges of other servers over to this machine's files."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from memory_server.host import Host
from memory_server.logs import describe
from memory_server.operations.purge import follow_purges

log = logging.getLogger(__name__)

POLL_SECONDS = 2


@contextmanager
def following_purges(host: Host) -> Iterator[None]:
    stopping = threading.Event()

    def follow() -> None:
        failing, pause = False, 0
        while not stopping.wait(pause):
            pause = POLL_SECONDS
            try:
                follow_purges(host)
                failing = False
            except Exception as error:
                if not failing and not stopping.is_set():
                    log.warning("Erasing what was purged will be tried again: %s", describe(error))
                failing = True

    thread = threading.Thread(target=follow, name="purges", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(2)
