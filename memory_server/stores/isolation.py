"""Finds out whether a class's instances share what they are given, before the class is asked."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from memory_server.core.errors import Unavailable
from memory_server.core.logs import describe
from memory_server.core.query import Query
from memory_server.core.records import Memory
from memory_server.core.worker import Worker, backoff
from memory_server.stores.contract import Store, hits_of
from memory_server.stores.instance import Hung, Instance
from memory_server.stores.lane import StoreSetup

log = logging.getLogger(__name__)

SHARES = (
    "its instances share state, so one namespace would get another's memories; "
    "keep state on `self` and under `data_dir`, and run `memdock check`"
)
_NAMESPACE = "memdock-trial"
_MARK = "quillmarrow"  # not in the question, which a store may repeat
_QUESTION = "my lighthouse code word"
_SECRET = f"{_MARK.title()} is {_QUESTION}, and I like {_MARK}."
_OTHERS = ("The ferry leaves at dawn.", "We planted leeks in April.", "Her bicycle needs a chain.")
_RETRY_SECONDS = (0.5, 30)


def shares_state(setup: StoreSetup, stopping: Callable[[], bool] = lambda: False) -> bool:
    """Tell a scratch instance an invented secret, and ask two others for it. The LLM is used only
    for a class that does not keep the secret without one."""
    kept, leaked = _try(setup, stopping, with_llm=False)
    if not (kept or leaked) and setup.llm_calls_per_message:
        kept, leaked = _try(setup, stopping, with_llm=True)
    if setup.phrases:
        setup.phrases.is_judged = kept
    return leaked


def _try(setup: StoreSetup, stopping: Callable[[], bool], *, with_llm: bool) -> tuple[bool, bool]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch, ExitStack() as opened:

        def start() -> Instance:
            folder = Path(scratch, secrets.token_hex(4), secrets.token_hex(4))
            folder.mkdir(parents=True)
            # Under one name, as the namespaces of two tenants can be.
            instance = Instance(stopping)
            opened.callback(instance.close)
            instance.open(lambda: setup.build(folder, _NAMESPACE, with_llm, False), setup.timeout)
            return instance

        def call(instance: Instance, action: Callable[[Store], object]) -> str:
            """Call an instance. A class's errors are the feed's to report; an outage leaves it
            open."""
            try:
                return repr(instance.call(action, setup.timeout))
            except (Unavailable, Hung):
                raise
            except Exception:
                return ""

        def tell(instance: Instance, *texts: str) -> None:
            said = [
                Memory(content=text, role=role, namespace=_NAMESPACE, session_id=_NAMESPACE)
                for text, role in zip(texts, cycle(("user", "assistant")))
            ]
            if setup.can_forget:  # for a class that keeps them outside its folder
                opened.callback(call, instance, lambda store: store.forget([m.id for m in said]))
            call(instance, lambda store: store.store(said))

        def knows(instance: Instance) -> bool:
            questions: list[Callable[[Store], object]] = [
                lambda store: hits_of(store, Query(_QUESTION, top_k=200)),
                lambda store: (store.rows(200), store.panel()),
            ]
            return any(_MARK in call(instance, each).lower() for each in questions)

        try:
            told, other = start(), start()
        except (Unavailable, Hung):
            raise
        except Exception:
            if with_llm or not setup.llm_calls_per_message:
                raise
            return False, False
        tell(other, _OTHERS[0])
        tell(told, _SECRET, f"Noted: {_SECRET}", *_OTHERS[1:], "Thank you.")
        kept = knows(told)
        return kept, knows(other) or knows(start())


class Isolation:
    """Runs the trial in the background, again after a failure, until it has a verdict."""

    def __init__(self, setup: StoreSetup, on_tried: Callable[[], None]) -> None:
        self.shares = False
        self.problem: str | None = "its first trial has not ended" if setup.phrases else None
        self.tried = threading.Event()
        self._setup, self._on_tried = setup, on_tried
        self._worker, self._trials = Worker("trial", self._try), 0
        self._began = self._asked_at = time.monotonic()

    @property
    def overdue(self) -> bool:
        return time.monotonic() - self._began > self._setup.stuck_after

    def start(self) -> None:
        self._began = self._asked_at = time.monotonic()
        if self.problem:
            self._worker.start()
        else:
            self.tried.set()

    def stop(self) -> None:
        self._worker.stop()

    def wait_for_start(self, seconds: float) -> None:
        """Wait for the first trial, until it has run for so many seconds."""
        if not self._trials:
            self.tried.wait(self._began + seconds - time.monotonic())

    def require(self, timeout: float) -> None:
        """Raise unless the class may be asked. A trial that failed is made again first."""
        if self.problem and not self.shares:
            if self.tried.is_set():
                self.tried.clear()
                self._worker.wake()
                self._asked_at = time.monotonic()
            self.tried.wait(max(self._asked_at + timeout - time.monotonic(), 0))
        if problem := self.problem:
            raise Unavailable(problem)

    def _try(self) -> float | None:
        """Run one trial. A failure is not raised, so that `require` can cut its wait short."""
        try:
            self.shares = shares_state(self._setup, self._worker.closed.is_set)
            self.problem = SHARES if self.shares else None
        except Exception as error:
            self.problem = f"retrying after a failure: {describe(error)}"
        if self.shares:
            log.warning("The store %s is not used: %s", self._setup.name, SHARES)
        self._trials += 1
        self.tried.set()
        self._on_tried()
        return backoff(self._trials, *_RETRY_SECONDS) if self.problem and not self.shares else None
