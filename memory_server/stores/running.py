"""The stores that a host runs: the active one, and its shadows."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from memory_server.core.errors import InvalidArguments, SetupError
from memory_server.core.records import Audience
from memory_server.core.settings import Settings
from memory_server.ledger import Ledger
from memory_server.llm import LLM
from memory_server.search import SearchIndex
from memory_server.stores.contract import IndexStore, Store, StoreContext
from memory_server.stores.feed import Feed
from memory_server.stores.lane import StoreSetup
from memory_server.stores.loading import StoreSpec
from memory_server.stores.phrases import Phrases

log = logging.getLogger(__name__)

_SLOW_LLM_SECONDS = 60


@dataclass(frozen=True)
class RunningStore:
    spec: StoreSpec
    backend: Feed | IndexStore
    configured_mode: str | None = None
    mode_without_llm: str | None = None

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def mode(self) -> str | None:
        """The mode of what it holds, which naming an LLM changes only with a replay."""
        unprocessed = self.feed and self.feed.lacks_llm_steps()
        return self.mode_without_llm if unprocessed else self.configured_mode

    @property
    def label(self) -> str:
        return f"{self.name} ({self.mode})" if self.mode else self.name

    @property
    def feed(self) -> Feed | None:
        return self.backend if isinstance(self.backend, Feed) else None

    def wait(self, audience: Audience, timeout: float, *, patient: bool = False) -> bool:
        """Wait until it has indexed the audience up to its head, and return whether it has."""
        if isinstance(self.backend, Feed):
            return self.backend.wait(audience, timeout, patient=patient)
        return self.backend.index.wait_for(audience, timeout, patient=patient)

    def backlog(self, audiences: Sequence[Audience]) -> int:
        if isinstance(self.backend, Feed):
            return self.backend.backlog(audiences)
        return self.backend.index.backlog(audiences)


class Stores:
    def __init__(
        self,
        specs: Sequence[StoreSpec],
        settings: Settings,
        ledger: Ledger,
        index: SearchIndex,
        llm: LLM | None,
    ) -> None:
        self.settings, self.ledger, self.index = settings, ledger, index
        self._llm = llm
        root = self._root = settings.data_dir / "stores"
        root.mkdir(exist_ok=True)
        roster = root / "running.txt"
        last_time = roster.read_text().split() if roster.exists() else []
        self._by_name: dict[str, RunningStore] = {}
        for spec in specs:
            if spec.name not in self._by_name:
                self._by_name[spec.name] = self._run(spec, spec.folder in last_time)
            elif self._by_name[spec.name].spec.folder != spec.folder:
                raise SetupError(f"Two stores are named {spec.name}; rename one file")
        roster.write_text("\n".join(spec.folder for spec in specs))
        self.active = self._by_name[specs[0].name]

    def __iter__(self) -> Iterator[RunningStore]:
        return iter(self._by_name.values())

    def stop(self) -> None:
        """Let go of the requests that wait for a store, as the server is about to end."""
        for store in self:
            if store.feed:
                store.feed.stop()

    def erase(self, audiences: Sequence[Audience]) -> None:
        """Delete what any store, running or not, has saved of these audiences."""
        running = [store.feed for store in self if store.feed]
        for folder in set(self._root.iterdir()) - {feed.setup.folder for feed in running}:
            for audience in audiences:
                shutil.rmtree(folder / str(audience.id), ignore_errors=True)
        for feed in running:
            feed.erase(audiences)

    def get(self, name: str | None) -> RunningStore:
        if name is None:
            return self.active
        if name not in self._by_name:
            raise InvalidArguments(f"store: the running stores are {', '.join(self._by_name)}")
        return self._by_name[name]

    def _run(self, spec: StoreSpec, ran_last_time: bool) -> RunningStore:
        cls, settings = spec.cls, self.settings
        if issubclass(cls, IndexStore):
            return RunningStore(spec, cls(self.index))
        llm = self._llm.named(spec.name) if self._llm else None
        default, built_in = self.index.embedder, cls.__module__.startswith("baselines.")

        def build(folder: Path, namespace: str, with_llm: bool, multilingual: bool) -> Store:
            embedder = default.multilingual if multilingual and default.multilingual else default
            if embedder is not default:
                embedder.start()
            return cls(
                StoreContext(folder, namespace, settings, embedder, llm if with_llm else None)
            )

        llm_calls = cls.replay_cost(settings) if llm else 0
        setup = StoreSetup(
            name=spec.name,
            folder=self._root / spec.folder,
            ledger=self.ledger,
            build=build,
            can_forget=cls.forget is not Store.forget,
            llm_calls_per_message=llm_calls,
            timeout=settings.store_timeout_seconds,
            ran_last_time=ran_last_time,
            stuck_after=_SLOW_LLM_SECONDS if llm_calls else settings.retrieve_timeout_seconds,
            phrases=None if built_in else Phrases(self.ledger),
            is_multilingual=lambda audience: self.index.embedder_of([audience]) is not default,
            embeds_again=built_in,
        )
        if self.ledger.database.shared and (cls.one_machine or setup.llm_calls_per_message):
            reason = f"{spec.name} can run on one machine only, as its state would differ on each"
            if not self.ledger.database.claim(f"store {spec.name}"):
                raise SetupError(
                    f"{reason}, and another server runs it. Choose another store here."
                )
            log.warning(reason)
        modes = cls.mode(settings, llm is not None), cls.mode(settings, False)
        return RunningStore(spec, Feed(setup), *modes)
