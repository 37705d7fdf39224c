"""Follows the ledger on two threads, so that keywords never queue behind vectors."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from memory_server.embedding import Embedder
from memory_server.errors import MemdockError
from memory_server.search.batches import VECTOR_BATCH, Batches
from memory_server.search.catalog import Catalog
from memory_server.search.disk import Damaged
from memory_server.search.shared import embed_once
from memory_server.search.vectors import cell_size

if TYPE_CHECKING:
    from memory_server.ledger import Ledger

log = logging.getLogger(__name__)

KEYWORD_BATCH = 500
MOST_FORGOTTEN = 5000  # past this and a share of the ledger, their space is taken back
GATHER_SECONDS = 0.03  # for more writes to index together, while nobody waits
POLL_SECONDS = 1  # for changes that another process makes
LONGEST_RETRY_SECONDS = 30


class Follower:
    def __init__(self, catalog: Catalog, ledger: "Ledger", embedder: Embedder) -> None:
        self.problems: dict[str, str] = {}
        self._catalog, self._ledger, self._embedder = catalog, ledger, embedder
        self._keywords_to = 0  # the last change that a search can see
        self._vectors_to = 0
        self._keywords_behind = False
        self._closed = threading.Event()
        self._vector_waits: list[int] = []
        self._batches = Batches(embedder, self._closed, self._hurried)
        self._embedding_since: float | None = None
        self._progress = threading.Condition()
        self._awaited = threading.Event()
        self._steps = {"keywords": self._index_keywords, "vectors": self._index_vectors}
        self._wake = {name: threading.Event() for name in self._steps}
        self._threads = [
            threading.Thread(target=self._run, args=[name], name=f"index {name}", daemon=True)
            for name in self._steps
        ]

    def start(self) -> None:
        self._check_ledger()
        self._keywords_to = self._catalog.cursor
        self._ledger.subscribe(self._wake["keywords"].set)
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._closed.set()
        for event in self._wake.values():
            event.set()
        self._announce()
        for thread in self._threads:
            if thread.is_alive():
                thread.join(5)
        self._batches.close()

    def embedding_for(self) -> float:
        """For how many seconds some memory has always been waiting for its vectors."""
        since = self._embedding_since
        return 0 if since is None else time.monotonic() - since

    def has_keywords(self, seq: int) -> bool:
        return min(self._keywords_to, self._catalog.cursor) >= seq

    def wait_for_keywords(self, seq: int, timeout: float | None) -> bool:
        return self._wait(seq, lambda: self.has_keywords(seq), timeout)

    def wait(self, seq: int, timeout: float | None) -> bool:
        def searchable() -> bool:
            embedding = self._embedder.wait(0) and self._embedder.problem is None
            return self.has_keywords(seq) and (self._vectors_to >= seq or not embedding)

        self._vector_waits.append(seq)
        try:
            return self._wait(seq, searchable, timeout)
        finally:
            self._vector_waits.remove(seq)

    def _wait(self, seq: int, reached: Callable[[], bool], timeout: float | None) -> bool:
        if (done := reached()) or timeout == 0:
            return done
        self._awaited.set()
        if seq != self._ledger.announced or not self._catalog.cursor:
            self._wake["keywords"].set()  # another process wrote it, or the files were emptied
        with self._progress:
            self._progress.wait_for(lambda: reached() or self._closed.is_set(), timeout)
        return reached()

    def _announce(self) -> None:
        with self._progress:
            self._progress.notify_all()

    def _check_ledger(self) -> None:
        """An index that was made from another ledger, or a later state of this one, is damaged."""
        try:
            with self._catalog.disk() as disk:
                if disk.state.cursor:
                    last = self._ledger.changes(after=disk.state.cursor - 1, limit=1)
                    if not last or last[0].memory_id != disk.state.cursor_memory:
                        raise Damaged("another ledger")
        except Damaged:
            pass

    def _run(self, name: str) -> None:
        pause = 0.0
        while not self._closed.wait(pause):
            self._wake[name].clear()
            try:
                busy = self._steps[name]()
                self.problems.pop(name, None)
                pause = 0
            except Damaged:
                busy, pause = True, 0.05
            except Exception as error:
                cause = error.message if isinstance(error, MemdockError) else type(error).__name__
                if name not in self.problems and not self._closed.is_set():
                    log.warning("Cannot index %s: %s", name, cause)
                self.problems[name] = f"Cannot index {name}: {cause}"
                busy, pause = True, min(max(pause * 2, 0.1), LONGEST_RETRY_SECONDS)
            self._announce()
            if not busy:
                importing = self._ledger.database.bulk_write.under_way()
                self._wake[name].wait(GATHER_SECONDS if importing else POLL_SECONDS)

    def _index_keywords(self) -> bool:
        if not (self._keywords_behind or self._catalog.priority.in_demand):
            self._awaited.wait(GATHER_SECONDS)
            self._awaited.clear()
        with self._catalog.disk() as disk:
            after = self._keywords_to = disk.state.cursor
        if not after:
            self._vectors_to = 0
        changes = self._ledger.changes(after=after, limit=KEYWORD_BATCH)
        if changes:
            self._catalog.apply(changes, after)
            self._keywords_to = self._catalog.cursor
        elif disk.state.forgotten > MOST_FORGOTTEN + after // 4:
            self._catalog.erase_forgotten()
        if changes or self._keywords_behind:
            self._keywords_behind = len(changes) == KEYWORD_BATCH
            self._wake["vectors"].set()
        return self._keywords_behind

    def _index_vectors(self) -> bool:
        if not self._embedder.wait(0.1):
            return True
        crowded = self._catalog.priority.in_demand and self._ledger.database.bulk_write.under_way()
        if self._keywords_behind or crowded:  # keywords make a memory findable, and go first
            return False
        if self._embedder.problem:  # searches leave it alone until it answers here
            self._embedder.embed(["hello"])
        identity, cell = self._embedder.identity, cell_size(self._embedder.dimensions)
        with self._catalog.disk() as disk:
            cursor, current = disk.state.cursor, disk.state.embedder == identity
            waiting = disk.unembedded(VECTOR_BATCH)
        if not current:
            self._catalog.use_embedder(identity, cell)
            return True
        self._reach(waiting[0][1] - 1 if waiting else cursor)
        if not waiting:
            self._embedding_since = None
            return False
        self._embedding_since = self._embedding_since or time.monotonic()

        live = self._ledger.by_rows([row for row, _ in waiting])
        memories = [live[row] for row, _ in waiting if row in live]
        embedded = embed_once(self._ledger.database, identity, memories, self._batches.first_of)

        def on_searchable(count: int) -> None:
            if count == len(waiting) < VECTOR_BATCH:
                self._embedding_since = None
                self._reach(cursor)

        # What was edited or deleted meanwhile leaves the queue once the keywords get there.
        return self._catalog.attach(identity, embedded, on_searchable) > 0

    def _reach(self, seq: int) -> None:
        if seq != self._vectors_to:
            self._vectors_to = seq
            self._announce()

    def _hurried(self) -> bool:
        """Whether a caller waits for vectors, with no searches about."""
        return bool(self._vector_waits) and not self._catalog.priority.in_demand
