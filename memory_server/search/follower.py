"""Follows the ledger on two threads, so that keywords never queue behind vectors.

On both, audiences take turns, so that a large write holds up no other audience.
"""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from memory_server.core.worker import Worker
from memory_server.embedding import Embedder
from memory_server.ledger import Ledger
from memory_server.ledger.tables.memories import audiences
from memory_server.search.batches import VECTOR_BATCH, Batches
from memory_server.search.catalog import Catalog
from memory_server.search.disk import Damaged, Disk, State, Unembedded
from memory_server.search.model_choice import ModelChoice
from memory_server.search.passages import LONGEST
from memory_server.search.scheduling import Turns, one_turn
from memory_server.search.shared import embed_once
from memory_server.search.vectors import cell_size

KEYWORD_BATCH = 500
PASSING_AUDIENCES, PASSING_CHANGES = 4, 100  # let ahead before each batch of a long queue
NEWEST_FIRST = 4  # memories, so that what is said now does not wait for the audience's own import
TURN_MESSAGES = 2  # that are embedded while they are being written
MOST_FORGOTTEN = 5000  # past this and a share of the ledger, their space is taken back
GATHER_SECONDS = 0.03  # for more writes to index together, while nobody waits
POLL_SECONDS = 1  # for changes that another process makes
RETRY_SECONDS = (0.1, 30)


class Follower:
    def __init__(
        self, catalog: Catalog, ledger: Ledger, embedder: Embedder, choice: ModelChoice
    ) -> None:
        self._choice = choice
        self._catalog, self._ledger, self._embedder = catalog, ledger, embedder
        self._keywords = State()  # what a search can see
        # What had keywords, each audience's first change that lacked vectors, and who had moved.
        self._vectors: tuple[State, dict[int, int], Mapping[int, str]] = (State(), {}, {})
        self._keywords_behind = False
        self._page = KEYWORD_BATCH
        self._keyword_turns, self._vector_turns = Turns(), Turns()
        self._vector_waits: list[int] = []
        models = filter(None, (embedder, embedder.multilingual))
        self._batches = {model: Batches(model, self._hurried) for model in models}
        self._embedding_since: dict[int, float] = {}
        self._progress = threading.Condition()
        self._awaited = threading.Event()
        self._workers = {
            name: Worker(f"index {name}", partial(self._turn, step), RETRY_SECONDS, grace=5)
            for name, step in [("keywords", self._index_keywords), ("vectors", self._index_vectors)]
        }

    @property
    def problems(self) -> dict[str, str]:
        found = {name: worker.problem for name, worker in self._workers.items()}
        return {name: f"Cannot index {name}: {why}" for name, why in found.items() if why}

    def start(self) -> None:
        self._check_ledger()
        self._keywords = self._catalog.state
        self._ledger.subscribe(self._workers["keywords"].wake)
        for worker in self._workers.values():
            worker.start()

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()
        self._announce()
        for worker in self._workers.values():
            worker.close()
        for batches in self._batches.values():
            batches.close()

    def look_ahead(self, texts: Sequence[str], model: Embedder) -> None:
        """Embed the last short texts on the other core, unless vectors are queued or paid for."""
        idle = self._workers["vectors"].thread.is_alive() and not self._embedding_since
        if idle and model.is_local and model.wait(0):
            turn = texts[-TURN_MESSAGES:]
            short = [text for text in turn if len(text.encode(errors="replace")) <= LONGEST]
            self._batches[model].look_ahead(short)

    def embedding_for(self, audience: int) -> float:
        """For how many seconds some memory of the audience has always been waiting for vectors."""
        now = time.monotonic()
        return now - self._embedding_since.get(audience, now)

    def keywords_to(self, audience: int | None = None) -> int:
        """The last change that a search of the audience can see; with None, of any."""
        return min(self._keywords.reached(audience), self._catalog.state.reached(audience))

    def wait_for_keywords(
        self, seq: int, timeout: float | None, audience: int | None = None
    ) -> bool:
        return self._wait(seq, lambda: self.keywords_to(audience) >= seq, timeout)

    def wait(self, seq: int, timeout: float | None, audience: int | None = None) -> bool:
        def searchable() -> bool:
            state, lacking, moved = self._vectors
            lacking = lacking | dict.fromkeys(self._choice.moving(moved), 0)
            embedded = state.reached(audience) >= seq and not any(
                first <= seq and self._choice.embedder_of([each]).is_at_hand
                for each, first in lacking.items()
                if audience in (None, each)
            )
            embedding = self._embedder.wait(0) and self._embedder.problem is None
            return self.keywords_to(audience) >= seq and (embedded or not embedding)

        self._vector_waits.append(seq)
        try:
            return self._wait(seq, searchable, timeout)
        finally:
            self._vector_waits.remove(seq)

    def _wait(self, seq: int, reached: Callable[[], bool], timeout: float | None) -> bool:
        if (done := reached()) or timeout == 0:
            return done
        self._awaited.set()
        if seq != self._ledger.announced or not self._catalog.state.cursor:
            self._workers["keywords"].wake()  # another process wrote it, or the files were emptied
        closed = self._workers["keywords"].closed
        with self._progress:
            self._progress.wait_for(lambda: reached() or closed.is_set(), timeout)
        return reached()

    def _announce(self) -> None:
        with self._progress:
            self._progress.notify_all()

    def _check_ledger(self) -> None:
        """Empty an index that was made from another ledger, or from a later state of this one."""
        try:
            with self._catalog.disk() as disk:
                if disk.state.cursor:
                    last = self._ledger.changes(after=disk.state.cursor - 1, limit=1)
                    if not last or last[0].memory_id != disk.state.cursor_memory:
                        raise Damaged("another ledger")
                found = self._ledger.changes_at(list(disk.state.ahead.values()))
                if {str(each.audience_id): each.seq for each in found} != disk.state.ahead:
                    raise Damaged("another ledger")
        except Damaged:
            pass

    def _turn(self, step: Callable[[], bool]) -> float:
        try:
            if step():
                return 0
        except Damaged:
            return 0.05
        finally:
            self._announce()
        return GATHER_SECONDS if self._ledger.database.bulk_write.under_way() else POLL_SECONDS

    def _index_keywords(self) -> bool:
        if not (self._keywords_behind or self._catalog.priority.in_demand):
            self._awaited.wait(GATHER_SECONDS)
            self._awaited.clear()
        if self._keywords_behind:
            self._let_others_pass()
        state = self._keyword_state()
        page = self._ledger.changes(after=state.cursor, limit=self._page)
        changes = one_turn(page)
        if changes:
            self._choice.note_memories(changes)
            self._catalog.apply(changes, state)
            self._keywords = self._catalog.state
        elif state.forgotten > MOST_FORGOTTEN + state.cursor // 4:
            self._catalog.erase_forgotten()
        if changes or self._keywords_behind:
            self._keywords_behind = len(changes) < len(page) or len(page) == self._page
            self._page = KEYWORD_BATCH
            if self._keywords_behind:  # read few long messages, for a turn that takes few
                self._page = min(2 * len(changes), KEYWORD_BATCH)
            self._workers["vectors"].wake()
        return self._keywords_behind

    def _keyword_state(self) -> State:
        with self._catalog.disk() as disk:
            self._keywords = disk.state
            if not (disk.state.cursor or disk.state.ahead):
                self._vectors = (disk.state, {}, {})
            return disk.state

    def _let_others_pass(self) -> None:
        """Index audiences ahead of the cursor, which is working through another one's write."""
        state = self._keyword_state()
        in_front = [change.audience_id for change in self._ledger.changes(state.cursor, 1)]
        waiting = {
            audience.id: -audience.head
            for audience in self._ledger.audiences_where(audiences.c.head > state.cursor)
            if audience.head > state.reached(audience.id) and audience.id not in in_front
        }
        for audience in self._keyword_turns.order(waiting)[:PASSING_AUDIENCES]:
            self._keyword_turns.served(audience)
            state = self._keyword_state()
            page = self._ledger.changes(state.reached(audience), PASSING_CHANGES, audience)
            changes = one_turn(page)
            with self._catalog.disk() as disk:
                holders = disk.audiences_of([change.row for change in changes if change.memory])
            if changes and set(holders) <= {audience}:  # else a row has yet to leave another
                self._choice.note_memories(changes)
                self._catalog.apply(changes, state, ahead=True)
                self._keywords = self._catalog.state
                self._workers["vectors"].wake()
                self._announce()

    def _index_vectors(self) -> bool:
        if not self._embedder.wait(0.1):
            return True
        if self._embedder.problem:  # searches leave it alone until it answers here
            self._embedder.embed(["hello"])
        identity, cell = self._embedder.identity, cell_size(self._embedder.dimensions)
        with self._catalog.disk() as disk:
            if disk.state.embedder != identity:
                self._catalog.use_embedder(identity, cell)
            self._choice.move(disk)
            self._note_vectors(disk)
            model, waiting = self._next_to_embed(disk)
        # What was edited or deleted meanwhile leaves the queue once the keywords get there.
        live = self._ledger.by_rows([one.row for one in waiting])
        memories = [m for one in waiting if (m := live.get(one.row)) and m.version == one.version]
        if not memories:
            return False
        embed = self._batches[model].first_of
        if made := embed_once(self._ledger.database, model.identity, memories, embed):
            self._catalog.attach(identity, sorted(made), self._note_vectors)
        return True

    def _next_to_embed(self, disk: Disk) -> tuple[Embedder, list[Unembedded]]:
        """Choose the whole queues of audiences that have little, or a batch of one long queue,
        all for one model."""
        crowded = self._catalog.priority.in_demand and self._ledger.database.bulk_write.under_way()
        only_small = self._keywords_behind or crowded  # keywords make a memory findable
        batch: list[Unembedded] = []
        room, model = VECTOR_BATCH, self._embedder
        moving = set(self._choice.moving(disk.moved))
        for audience in self._vector_turns.order(+disk.waiting):
            own = self._choice.embedder_of([audience])
            if audience in moving or not own.wait(0):
                continue
            if batch and own is not model:
                break
            model = own
            queue = disk.unembedded(audience, VECTOR_BATCH, NEWEST_FIRST)
            small = sum(one.passages for one in queue) <= room
            if not small and batch:
                break
            if small or not only_small:
                self._vector_turns.served(audience)
                for one in sorted(queue, key=lambda one: one.passages):
                    if room > 0:
                        batch.append(one)
                        room -= one.passages
        return model, batch

    def _note_vectors(self, disk: Disk) -> None:
        lacking, now = disk.first_unembedded(), time.monotonic()
        self._vectors = (disk.state, lacking, disk.moved)
        self._embedding_since = {each: self._embedding_since.get(each, now) for each in lacking}
        if not lacking:
            for batches in self._batches.values():
                batches.drop_unfinished()
        self._announce()

    def _hurried(self) -> bool:
        """Whether a caller waits for vectors, with no searches about."""
        return bool(self._vector_waits) and not self._catalog.priority.in_demand
