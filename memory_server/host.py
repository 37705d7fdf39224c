"""The host: everything that runs over one data folder."""

import os
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any, Self, TypeVar

from memory_server.access import OWNER, Access, Caller
from memory_server.access.keys import Keys
from memory_server.access.rate import operation_limits
from memory_server.core.errors import NotFound
from memory_server.core.records import DAY, Audience
from memory_server.core.settings import Section, Settings
from memory_server.core.worker import Poller
from memory_server.embedding import Embedder
from memory_server.forgetting.recent_purges import RecentPurges
from memory_server.forgetting.watcher import ForgettingWatcher
from memory_server.hooks import load_plugins
from memory_server.knowledge.watcher import KnowledgeWatcher
from memory_server.ledger import Database, Ledger
from memory_server.ledger.tables.memories import audiences
from memory_server.llm import open_llm
from memory_server.operation import Operation
from memory_server.recall.counts import RecallCounts
from memory_server.recall.profile import Profiles
from memory_server.reflection.engine import Reflection
from memory_server.reflection.jobs.records import Job, add_job
from memory_server.reflection.jobs.service import JobService
from memory_server.reflection.run import Resources
from memory_server.reflection.settings import ReflectionSettings
from memory_server.schema import create_plugin_tables
from memory_server.search import SearchIndex
from memory_server.stores.loading import StoreSpec, load_store
from memory_server.stores.running import Stores
from memory_server.text.secrets import RecentChats

T = TypeVar("T")

_OPEN_FILES = 10_240  # the most that every macOS grants


def _allow_more_open_files() -> None:
    """Raise the limit on open files. A store on Chroma holds about 11 files for each open audience,
    and macOS starts at 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class Host:
    """The ledger, index, stores and plugins of one data folder. Entering it starts them."""

    def __init__(
        self, settings: Settings, *, store: StoreSpec | None = None, index_on_demand: bool = False
    ) -> None:
        """`store` takes the place of the one in the settings. With `index_on_demand`, the index
        runs only if a store ranks over it, so that no other store's figures pay for it."""
        os.umask(0o077)  # also for the files that libraries and users' stores create
        _allow_more_open_files()
        self.settings = settings
        self.port = settings.server_port
        self.plugins = load_plugins()
        hook = self.plugins.hook
        self.sections: list[type[Section]] = [s for each in hook.memdock_settings() for s in each]
        settings.check(self.sections)
        registered = {name: cls for each in hook.memdock_stores() for name, cls in each.items()}
        specs = [store or load_store(settings.store_module, settings.store_class, registered)]
        specs += [load_store(name, None, registered) for name in settings.shadow_stores]

        self.embedder = Embedder(settings)
        self.database = Database(settings.data_dir, settings.database_url)
        with self.database.write() as connection:
            create_plugin_tables(connection)
        self.ledger = Ledger(self.database)
        self.keys = Keys(self.database)
        self.recalls = RecallCounts(self.database)
        self.recent_purges, self.recent_chats = RecentPurges(), RecentChats()
        self.llm = open_llm(settings, self.database.engine)
        self.index = SearchIndex(settings.data_dir / "index", self.ledger, self.embedder)
        self.ledger.watchers += [
            KnowledgeWatcher(),
            ForgettingWatcher(self.index, self.recalls.save_servings),
        ]
        self.stores = Stores(specs, settings, self.ledger, self.index, self.llm)
        self.resources = Resources(
            settings, self.database, self.ledger, self.index, self.embedder, self.llm, self.recalls
        )
        self.jobs = JobService(self.resources)
        self._needs_index = not index_on_demand or any(not store.feed for store in self.stores)
        wants_profile = settings.section(ReflectionSettings).standing_preferences
        with_profile = wants_profile and self._needs_index  # or it would wait for the index
        profile_chars = settings.profile_max_chars if with_profile else 0
        self.profiles = Profiles(self.ledger, self.index, profile_chars)
        self.operations: dict[str, Operation] = {
            operation.name: operation for each in hook.memdock_operations() for operation in each
        }
        self.limits = operation_limits(settings.operation_limits, self.operations)
        self._running = ExitStack()
        self._pollers: list[Poller] = []
        self._singletons: dict[type, Any] = {}

    def __enter__(self) -> Self:
        self._running.callback(self.database.close)
        self._running.callback(self.recalls.flush)
        index = self.index if self._needs_index else None
        for part in (self.embedder, index, *(store.feed for store in self.stores)):
            if part is not None:
                part.start()
                self._running.callback(part.close)
        return self

    def __exit__(self, *_error: object) -> None:
        self._running.close()

    def wait_for_model(self, timeout: float) -> None:
        """Wait for the embedder's first try to load. A command does not sit through retries."""
        self.embedder.wait_for_first_try(timeout)
        if (other := self.embedder.multilingual) and other.is_started:
            other.wait_for_first_try(timeout)

    def start_services(self) -> None:
        """Start the plugins' background work, as a server does and a single command does not."""
        for services in self.plugins.hook.memdock_services(host=self):
            for service in services:
                self._running.enter_context(service)
                if isinstance(service, Poller):
                    self._pollers.append(service)

    def singleton(self, cls: type[T]) -> T:
        """Return this host's one instance of a class, which is made with no arguments."""
        if cls not in self._singletons:
            self._singletons.setdefault(cls, cls())
        instance: T = self._singletons[cls]
        return instance

    def run(self, name: str, caller: Caller, values: Mapping[str, Any]) -> Any:
        if name not in self.operations:
            raise NotFound("There is no such operation")
        return self.operations[name](self, caller, values)

    def access(
        self, caller: Caller, namespace: str | None = None, agent_id: str | None = None
    ) -> Access:
        return Access.resolve(self.ledger, caller, namespace, agent_id)

    def audiences_everywhere(self, caller: Caller) -> list[Audience]:
        """What the caller may read, over all the namespaces that it may enter."""
        access = self.access(caller, agent_id=caller.viewing_as)
        return [
            audience
            for audience in self.ledger.audiences_where(audiences.c.tenant == caller.tenant)
            if access.entering(audience.namespace).permits("read", audience)
        ]

    def simulate_nights(self, first: float, count: int) -> Counter[str]:
        """Run the nightly job on the default namespace, on a clock that starts at `first`.
        Returns the changes by kind."""
        job = Job(
            tenant="default",
            namespace="default",
            agent_id=None,
            audience_ids=[],
            job_type="nightly",
            mode="rules",
        )
        add_job(self.database, job)
        changes = Counter[str]()
        for night in range(count):
            run = Reflection(
                self.resources, "nightly", job.id, now=first + night * DAY, counts=changes
            )
            run.over(self.access(OWNER).audiences())
        return changes

    def problems(self) -> dict[str, str]:
        """What is degraded for every caller alike, and why."""
        found = {"embedder": self.embedder.problem, "llm": self.llm.problem if self.llm else None}
        found |= self.index.problems() | {"jobs": self.jobs.problem}
        found |= {poller.name: poller.problem for poller in self._pollers}
        for problems in self.plugins.hook.memdock_problems(host=self):
            found |= problems
        return {part: why for part, why in found.items() if why}
