"""Delivering one audience's changes to one store."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from memory_server.core.errors import Unavailable
from memory_server.core.logs import describe
from memory_server.core.records import Audience, Change
from memory_server.core.worker import backoff
from memory_server.ledger import Ledger
from memory_server.ledger.tables.memories import audiences
from memory_server.stores.contract import Store
from memory_server.stores.deliveries import Deliveries
from memory_server.stores.instance import Abandoned, Hung, Instance
from memory_server.stores.phrases import Phrases
from memory_server.stores.progress import Progress
from memory_server.stores.refusals import Refusals

log = logging.getLogger(__name__)

_TURN_SECONDS = 2  # then other audiences get a turn
_TRIES_TO_OPEN = 3


@dataclass(frozen=True)
class StoreSetup:
    """What all lanes of one store share."""

    name: str
    folder: Path
    ledger: Ledger
    # From a folder and a namespace; with the LLM or not, and with the multilingual model or not.
    build: Callable[[Path, str, bool, bool], Store]
    can_forget: bool
    llm_calls_per_message: float
    timeout: float
    ran_last_time: bool
    stuck_after: float  # seconds in one call
    phrases: Phrases | None  # None for a class that is known to keep its instances apart
    is_multilingual: Callable[[int], bool]  # by audience
    embeds_again: bool  # the class is known to notice another embedder as it opens


class Lane:
    """Delivers one audience's changes. The feed runs its `advance` and `close` one at a time."""

    def __init__(self, setup: StoreSetup, audience: Audience, *, at_start: bool = False) -> None:
        self.setup, self.audience = setup, audience
        self.instance: Instance | None = None
        self._opening: Instance | None = None
        self.waiters = 0  # writers who wait for it to catch up
        self.wanted = False  # a question waits for it to open
        self.erasing = False  # a purge waits for its files to go
        self.error: Exception | None = None
        self.retry_at = self.turn_at = 0.0
        self._failures = 0
        self._saving = threading.Lock()  # a confirmation comes from another thread
        self._deliveries = Deliveries(setup.ledger, audience.id)
        self.refusals = Refusals(setup.ledger, self._deliveries, setup.timeout)
        self._folder = setup.folder / str(audience.id)
        self._progress_file = self._folder / "progress.json"
        saved = Progress.load(self._progress_file, setup.ledger)
        self.progress = saved or Progress()
        missed_history = at_start and not (saved and setup.ran_last_time)
        if missed_history and self.behind and setup.llm_calls_per_message:
            self.progress.held = True
            self._folder.mkdir(parents=True, exist_ok=True)
            self._save()

    @property
    def deferred(self) -> Sequence[Change]:
        return self._deliveries.deferred(self.progress.cursor)

    @property
    def reached(self) -> int:
        """The change up to which nothing is due."""
        deferred = self.deferred
        return deferred[-1].seq if deferred else self.progress.cursor

    @property
    def behind(self) -> bool:
        return self.reached < self.audience.head

    @property
    def busy_for(self) -> float:
        instance = self.instance or self._opening
        return instance.busy_for if instance else 0

    @property
    def stuck(self) -> bool:
        return self.busy_for > self.setup.stuck_after

    @property
    def awaited(self) -> bool:
        return bool(self.wanted or self.erasing or self.waiters)

    def flush(self) -> None:
        self._deliveries.flushed_to = self.audience.head

    def is_due(self, now: float) -> bool:
        if self.erasing or (self._rebuilding and now >= self.retry_at):
            return True
        if self.progress.held or now < self.retry_at:
            return False
        due = self.behind or self.wanted or self.refusals.are_due(self.progress)
        return due or (self.instance is not None and self._changes_model)

    @property
    def _changes_model(self) -> bool:
        """Tell whether its namespace has moved to the multilingual model, and it can follow
        without spending LLM calls."""
        setup = self.setup
        can_follow = setup.embeds_again or not setup.llm_calls_per_message
        return (
            can_follow
            and not self.progress.multilingual
            and setup.is_multilingual(self.audience.id)
        )

    @property
    def lacks_llm_steps(self) -> bool:
        """Tell whether it was filled without an LLM, and could now be replayed with one."""
        return self.progress.without_llm and bool(self.setup.llm_calls_per_message)

    @property
    def _rebuilding(self) -> bool:
        return self.progress.rebuild and self.lacks_llm_steps

    def unconfirmed(self) -> int:
        """The changes that wait for a replay to be confirmed."""
        if self.lacks_llm_steps and not self.progress.rebuild:
            return self.setup.ledger.count_changes(self.audience.id, 0)
        return self.backlog() if self.progress.held else 0

    def backlog(self) -> int:
        ledger, progress = self.setup.ledger, self.progress
        waiting = ledger.count_changes(self.audience.id, progress.cursor) if self.behind else 0
        return waiting + len(progress.set_aside)

    def confirm(self) -> None:
        self.progress.held = False
        self.progress.rebuild = self.lacks_llm_steps
        self._save()

    def advance(self, stopping: Callable[[], bool]) -> None:
        """Take one turn. A failure is recorded, and tried again after a growing pause."""
        self.turn_at = time.monotonic()
        try:
            if self.erasing:
                try:
                    self._start_over()
                finally:
                    self.erasing = False
                return
            if self._rebuilding:
                self._start_over()
                self.confirm()
            if self._changes_model and self.setup.embeds_again:
                self.close()
                self.progress.multilingual = True
            elif self._changes_model:
                self._start_over()
            self._open(stopping)
            if self.instance:
                self._catch_up(self.instance.store.messages_per_call, stopping)
            self.error = None
        except Abandoned:
            self.close(timeout=0)
        except Exception as error:
            self.error = error
            self._failures += 1
            self.retry_at = time.monotonic() + backoff(self._failures, 0.05, 30)
            log.warning("The store %s failed: %s", self.setup.name, describe(error))
            if isinstance(error, Hung):
                self.close(timeout=0)

    def close(self, timeout: float = 2) -> None:
        instance, self.instance = self.instance, None
        if instance:
            instance.close(timeout)

    def _save(self) -> None:
        with self._saving:
            self.progress.save(self._progress_file)

    def _open(self, stopping: Callable[[], bool]) -> None:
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
            self.instance = self._new_instance(stopping)
            self.progress.durable = self.instance.store.durable
            self.wanted = False
            self._save()

    def _new_instance(self, stopping: Callable[[], bool]) -> Instance:
        setup, folder = self.setup, self._folder / self.progress.build

        def drop_if_replaced() -> None:
            """Delete the folder of an abandoned instance, which may have rewritten purged text."""
            if folder.name != self.progress.build:
                shutil.rmtree(folder, ignore_errors=True)

        instance = self._opening = Instance(lambda: self.erasing or stopping(), drop_if_replaced)
        try:
            given = (folder, self.audience.namespace, True, self.progress.multilingual)
            instance.open(lambda: setup.build(*given), setup.timeout)
        except Exception:
            instance.close(timeout=0)
            raise
        finally:
            self._opening = None
        return instance

    def _start_over(self) -> None:
        self.close()
        self._deliveries.start_over()
        costs = self.setup.llm_calls_per_message and (self.progress.cursor or self.progress.held)
        in_use = (audiences.c.id == self.audience.id, audiences.c.memory_count > 0)
        held = bool(costs and self.setup.ledger.audiences_where(*in_use))
        head, refused = self.setup.ledger.head(), self.progress.set_aside
        self.progress = Progress(built_at=head, held=held, set_aside=refused)
        self.progress.multilingual = self.setup.is_multilingual(self.audience.id)
        shutil.rmtree(self._folder, ignore_errors=True)
        (self._folder / self.progress.build).mkdir(parents=True)
        self._save()

    def _catch_up(self, most_per_call: int | None, stopping: Callable[[], bool]) -> None:
        end = time.monotonic() + _TURN_SECONDS
        for delivery in self._deliveries.after(self.progress.cursor, most_per_call):
            self._deliver(delivery)
            if self.instance is None or self.erasing or stopping() or time.monotonic() > end:
                return
        if self.refusals.are_due(self.progress):
            self.refusals.offer_again(
                self.progress, lambda change: self._store([change], again=True), self._save
            )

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
            progress.without_llm |= progress.durable and not self.setup.llm_calls_per_message
            if progress.durable:
                self._save()
            try:
                self._store([c for c in delivery if c.seq not in progress.set_aside], again)
            except Unavailable:
                raise
            except Exception as error:
                self.refusals.blame(progress, delivery, error)
                self._save()
                raise
        progress.move_past(last)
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

        if self.setup.phrases:
            self.setup.phrases.note(self.audience.id, memories)
        if memories and self.instance:
            self.instance.call(store, self.setup.timeout)

    def _forget(self, delivery: Sequence[Change]) -> bool:
        """Have the store forget memories. False if only a rebuild can take them out."""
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
