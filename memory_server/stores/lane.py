"""Delivering one audience's changes to one store."""

import logging
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from memory_server.errors import Unavailable
from memory_server.ledger import Ledger
from memory_server.ledger.rows import chunks
from memory_server.ledger.tables.memories import audiences
from memory_server.logs import describe
from memory_server.records import Audience, Change
from memory_server.stores.contract import Store
from memory_server.stores.instance import Hung, Instance
from memory_server.stores.progress import Progress

log = logging.getLogger(__name__)

_PAGE = 1000
_TURN_SECONDS = 2  # then other audiences get a turn
_TRIES_TO_OPEN = 3
_DEFER_SECONDS = 1800  # a conversation that is silent for this long has ended


@dataclass(frozen=True)
class StoreSetup:
    """What all lanes of one store share."""

    name: str
    folder: Path
    ledger: Ledger
    build: Callable[[Path, str], Store]  # from a data folder and a namespace
    can_forget: bool
    llm_calls_per_message: float
    timeout: float


def _is_deferred(change: Change) -> bool:
    return change.memory is not None and "defer" in (change.options or ())


def _requests(changes: Sequence[Change]) -> list[list[Change]]:
    """Changes by request and kind. A deferred request joins the next one of its session."""
    requests: list[list[Change]] = []
    for change in changes:
        last = requests[-1][-1] if requests else None
        if last and (last.batch, last.kind) == (change.batch, change.kind):
            requests[-1].append(change)
        elif last and last.memory and change.memory and _is_deferred(last):
            if last.memory.session_id != change.memory.session_id:
                requests.append([])
            requests[-1].append(change)
        else:
            requests.append([change])
    return requests


class Lane:
    """The feed runs `advance` and `close` of a lane one at a time."""

    def __init__(self, setup: StoreSetup, audience: Audience, *, missed_history: bool) -> None:
        self.setup, self.audience = setup, audience
        self.instance: Instance | None = None
        self.wanted = False  # a question waits for it to open
        self.erasing = False  # a purge waits for its files to go
        self.error: Exception | None = None
        self.refusal: Exception | None = None  # why the last record was set aside
        self.retry_at = self._retry_aside_at = 0.0
        self._failures = self._aside_rounds = self._flushed_to = 0
        self._suspect: tuple[int, int] | None = None  # a delivery that was refused once
        self._singly: set[int] = set()  # requests to deliver one record at a time
        self._deferred: Sequence[Change] = ()
        self._folder = setup.folder / str(audience.id)
        self._progress_file = self._folder / "progress.json"
        saved = Progress.load(self._progress_file)
        self.progress = saved or Progress()
        if missed_history and self.behind and setup.llm_calls_per_message:
            self.progress.held = True
            self._folder.mkdir(parents=True, exist_ok=True)
            self._save()

    @property
    def deferred(self) -> Sequence[Change]:
        """The last changes, where their writers asked that they wait for more."""
        changes = self._deferred
        return changes if changes and self._may_wait(changes) else ()

    @property
    def reached(self) -> int:
        """Nothing up to here is due."""
        deferred = self.deferred
        return deferred[-1].seq if deferred else self.progress.cursor

    @property
    def behind(self) -> bool:
        return self.reached < self.audience.head

    def flush(self) -> None:
        self._flushed_to = self.audience.head

    def _may_wait(self, changes: Sequence[Change]) -> bool:
        newest = changes[-1].memory
        recent = newest is not None and time.time() < newest.created_at + _DEFER_SECONDS
        return recent and changes[0].seq > max(self._flushed_to, self.progress.cursor)

    def is_due(self, now: float) -> bool:
        if self.erasing:
            return True
        if self.progress.held or now < self.retry_at:
            return False
        retry_aside = bool(self.progress.set_aside) and now >= self._retry_aside_at
        return self.behind or self.wanted or retry_aside

    def backlog(self) -> int:
        ledger, progress = self.setup.ledger, self.progress
        waiting = ledger.count_changes(self.audience.id, progress.cursor) if self.behind else 0
        return waiting + len(progress.set_aside)

    def confirm(self) -> None:
        self.progress.held = False
        self._save()

    def advance(self, stopping: Callable[[], bool]) -> None:
        """Take one turn. A failure is recorded, and tried again after a growing pause."""
        try:
            if self.erasing:
                try:
                    self._start_over()
                finally:
                    self.erasing = False
                return
            self._open()
            end = time.monotonic() + _TURN_SECONDS
            for delivery in self._deliveries() if self.instance else ():
                self._deliver(delivery)
                if self.instance is None or self.erasing or stopping() or time.monotonic() > end:
                    break
            else:
                self._retry_set_aside()
            self.error = None
        except Exception as error:
            self.error = error
            self._failures += 1
            self.retry_at = time.monotonic() + min(0.05 * 1.5 ** min(self._failures, 20), 30)
            log.warning("The store %s failed: %s", self.setup.name, describe(error))
            if isinstance(error, Hung):
                self.close(timeout=0)

    def close(self, timeout: float = 2) -> None:
        instance, self.instance = self.instance, None
        if instance:
            instance.close(timeout)

    def _save(self) -> None:
        self.progress.save(self._progress_file)

    def _open(self) -> None:
        progress, setup = self.progress, self.setup
        intact = self._progress_file.exists() and (self._folder / progress.build).exists()
        if self.instance and intact:
            self.wanted = False
            return
        cut_short = progress.in_flight > progress.cursor and not setup.can_forget
        unreadable = self._failures >= _TRIES_TO_OPEN and not (
            isinstance(self.error, Unavailable | Hung) or setup.llm_calls_per_message
        )
        if not intact or not progress.durable or unreadable or (cut_short and not self.error):
            self._start_over()
        if not self.progress.held:
            folder, namespace = self._folder / self.progress.build, self.audience.namespace
            self.instance = Instance(lambda: setup.build(folder, namespace), setup.timeout)
            self.progress.durable = self.instance.store.durable
            self.wanted = False
            self._save()

    def _start_over(self) -> None:
        self.close()
        self._deferred = ()
        costs = self.setup.llm_calls_per_message and (self.progress.cursor or self.progress.held)
        in_use = (audiences.c.id == self.audience.id, audiences.c.memory_count > 0)
        held = bool(costs and self.setup.ledger.audiences_where(*in_use))
        head, refused = self.setup.ledger.head(), self.progress.set_aside
        self.progress = Progress(built_at=head, held=held, set_aside=refused)
        shutil.rmtree(self._folder, ignore_errors=True)
        (self._folder / self.progress.build).mkdir(parents=True)
        self._save()

    def _deliveries(self) -> Iterator[Sequence[Change]]:
        """The next changes, one original request and one kind at a time."""
        assert self.instance
        ledger, audience = self.setup.ledger, self.audience
        page = changes = ledger.changes(self.progress.cursor, _PAGE, audience.id)
        while len(page) == _PAGE and changes[0].batch == changes[-1].batch:
            page = ledger.changes(changes[-1].seq, _PAGE, audience.id)
            changes = changes + page
        if len(page) == _PAGE:
            changes = [change for change in changes if change.batch != changes[-1].batch]
        most = self.instance.store.messages_per_call
        tail = takewhile(lambda c: _is_deferred(c) and c.seq > self._flushed_to, reversed(changes))
        deferred = list(tail)[::-1]
        if not deferred or most == 1 or len(page) == _PAGE or not self._may_wait(deferred):
            deferred = []
        for request in _requests(changes[: len(changes) - len(deferred)]):
            size = 1 if request[0].batch in self._singly else most
            yield from chunks(request, size) if size and request[0].kind == "store" else [request]
        self._deferred = deferred

    def _deliver(self, delivery: Sequence[Change]) -> None:
        progress, last = self.progress, delivery[-1]
        if last.kind == "forget":
            if last.seq > progress.built_at and not self._forget(delivery):
                self._start_over()
                self.wanted = True
                return
        else:
            again = delivery[0].seq <= progress.in_flight
            progress.in_flight = max(progress.in_flight, last.seq)
            if progress.durable:
                self._save()
            try:
                self._store([c for c in delivery if c.seq not in progress.set_aside], again)
            except Unavailable:
                raise
            except Exception as error:
                self._blame(delivery, error)
                raise
        progress.cursor = last.seq
        self._failures = 0
        if progress.durable or not self.behind:
            self._save()

    def _store(self, delivery: Sequence[Change], again: bool) -> None:
        memories = [change.memory for change in delivery if change.memory]

        def store(store: Store) -> None:
            if again and self.setup.can_forget:
                store.forget([change.memory_id for change in delivery])
            store.options = delivery[0].options or {}
            store.store(memories)

        if memories and self.instance:
            self.instance.call(store, self.setup.timeout)

    def _forget(self, delivery: Sequence[Change]) -> bool:
        """False if only a rebuild can take these memories out."""
        if not self.setup.can_forget or self.instance is None:
            return False
        ids = [change.memory_id for change in delivery]
        try:
            self.instance.call(lambda store: store.forget(ids), self.setup.timeout)
        except Unavailable:
            raise
        except Exception as error:
            log.warning("The store %s failed to forget: %s", self.setup.name, describe(error))
            return False
        return True

    def _blame(self, delivery: Sequence[Change], error: Exception) -> None:
        """Narrow a refused request down to one record, and set that aside."""
        span = (delivery[0].seq, delivery[-1].seq)
        if span != self._suspect and not isinstance(error, Hung):
            self._suspect = span
            return
        if len(delivery) > 1:
            self._singly.update(change.batch for change in delivery)
            return
        [change], self.refusal = delivery, error
        self.progress.set_aside = {**self.progress.set_aside, change.seq: change.row}
        self.progress.cursor = change.seq
        self._retry_aside_at = time.monotonic() + 2
        self._save()

    def _retry_set_aside(self) -> None:
        refused = self.progress.set_aside
        if not refused or self.instance is None or time.monotonic() < self._retry_aside_at:
            return
        self._aside_rounds += 1
        self._retry_aside_at = time.monotonic() + 2 ** min(self._aside_rounds, 12)
        turn = {seq: place for place, seq in enumerate(list(refused)[:_PAGE])}
        for change in sorted(self.setup.ledger.changes_at(turn), key=lambda each: turn[each.seq]):
            try:
                self._store([change], again=True)
            except Hung:
                # Each try stalls the lane, so it goes last and waits longer.
                rest = {seq: row for seq, row in refused.items() if seq != change.seq}
                self.progress.set_aside = rest | {change.seq: change.row}
                self._retry_aside_at += self.setup.timeout * 2 ** min(self._aside_rounds, 8)
                raise
            except Exception:
                continue
            refused = {seq: row for seq, row in refused.items() if seq != change.seq}
            self.progress.set_aside = refused
            self._save()
        if not refused:
            self._aside_rounds = 0
