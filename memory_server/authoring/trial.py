"""Driving a store through a host, with no fallback."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from memory_server.access import OWNER
from memory_server.core.errors import Unavailable
from memory_server.core.query import Hit, Query
from memory_server.core.settings import Settings
from memory_server.host import Host
from memory_server.stores.contract import hits_of
from memory_server.stores.isolation import shares_state

_MODEL_SECONDS = 300


class Failed(Exception):
    def __init__(self, problem: str, advice: str | None = None) -> None:
        super().__init__(problem)
        self.advice = advice  # where the check's own would mislead


class Trial:
    """A host over a scratch folder, with a namespace for each check."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.namespace = "default"
        self._ids: set[str] = set()
        self._start()
        feed, self.shares_state = self.host.stores.active.feed, False
        with suppress(Exception):  # the checks meet the same error, and explain it
            self.shares_state = bool(feed and shares_state(feed.setup))

    def _start(self) -> None:
        self.host = Host(self._settings)
        if feed := self.host.stores.active.feed:
            # The checks look at what the host would withhold, to say what is wrong with it.
            feed.isolation.problem, feed.setup = None, replace(feed.setup, phrases=None)
        self.host.__enter__()
        self.host.wait_for_model(_MODEL_SECONDS)

    def close(self) -> None:
        self.host.__exit__()

    def restart(self) -> None:
        self.close()
        self._start()
        self.run("replay", confirm=True)

    def run(self, operation: str, **values: Any) -> Any:
        return self.host.run(operation, OWNER, {"namespace": self.namespace, **values})

    def store(self, *texts: str) -> None:
        for text in texts:
            stored = self.run("store", messages=[{"content": text, "id": text[:99]}], wait=False)
            self._ids.update(stored["ids"])
        self.settle()

    def settle(self) -> None:
        store, timeout = self.host.stores.active, self._settings.store_timeout_seconds
        for audience in self.host.access(OWNER, self.namespace).audiences():
            end = time.monotonic() + timeout
            while not store.wait(audience, 0.5, patient=True):
                self.run("replay", confirm=True)
                if store.feed and (error := store.feed.last_error([audience])):
                    raise error
                if time.monotonic() > end:
                    raise Failed(f"it did not take the messages within {timeout:g} s")
            if store.feed and store.feed.set_aside_rows([audience]):
                raise store.feed.last_error([audience]) or Failed("store raised an error")

    def ask(self, query: str, **values: Any) -> Any:
        """Ask again if another thread's write has put the store behind meanwhile."""
        while True:
            heads = self._heads()
            self.settle()
            try:
                return self.run("retrieve", query=query, fallback=False, **{"top_k": 5, **values})
            except Unavailable:
                if self._heads() == heads:
                    raise

    def _heads(self) -> list[int]:
        return [audience.head for audience in self.host.access(OWNER, self.namespace).audiences()]

    def holds(self, query: str, text: str, top_k: int = 5) -> bool:
        items = self.ask(query, top_k=top_k)["items"]
        return any(text in item["source_ids"] or query in item["content"] for item in items)

    def own_hits(self, query: str) -> list[Hit]:
        """What the store itself returns, before the host has checked it against the ledger."""
        if not (feed := self.host.stores.active.feed):
            return []
        [audience] = self.host.access(OWNER, self.namespace).audiences()
        timeout = self._settings.store_timeout_seconds
        return feed.ask(audience, lambda store: hits_of(store, Query(query)), timeout)

    def expect(self, query: str, text: str, top_k: int = 5) -> None:
        if self.holds(query, text, top_k):
            return
        cited = [source for hit in self.own_hits(query) for source in hit.source_ids]
        if cited and not any(source in self._ids for source in cited):
            raise Failed(
                "its hits cite ids that the host did not give out",
                "Put each `memory.id` in `source_ids`. An id of your own goes in `Hit.id`.",
            )
        raise Failed(f"{query!r} did not find {text!r} in the top {top_k}")
