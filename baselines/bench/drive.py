"""Putting one conversation to one store, through the server's own operations."""

import math
import time
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

from baselines.bench.data import Message, Question
from baselines.bench.results import Item, Outcome
from baselines.bench.scratch import wait_for_model
from memory_server.api import OWNER, Host, MemdockError, Unavailable

FAILING_SECONDS = 30  # of errors without progress, before a store is given up
POLL_SECONDS = 0.25


def write_requests(messages: Sequence[Message], size: int) -> list[dict[str, Any]]:
    """Bodies for `/store`: runs of at most `size` messages that share a session."""
    runs = ((session, list(run)) for session, run in groupby(messages, lambda m: m.session))
    return [
        {"session_id": session, "messages": [m.wire() for m in run[start : start + size]]}
        for session, run in runs
        for start in range(0, len(run), size)
    ]


def ingest(
    host: Host, messages: Sequence[Message], batch: int, on_backlog: Callable[[int], None]
) -> int:
    """Store the messages and wait until they are searchable. Returns how many were refused."""
    for request in write_requests(messages, batch):
        host.run("store", OWNER, request | {"wait": False})
    return wait_until_searchable(host, "default", on_backlog)


def wait_until_searchable(host: Host, namespace: str, on_backlog: Callable[[int], None]) -> int:
    """Wait for the active store to take in every write. Returns how many it refused."""
    audiences = host.access(OWNER, namespace).audiences()
    store, least, moved_at = host.stores.active, math.inf, time.monotonic()

    def searchable() -> bool:
        if not all(store.wait(audience, POLL_SECONDS, patient=True) for audience in audiences):
            return False
        if (other := host.embedder.multilingual) and other.is_started and not other.is_at_hand:
            wait_for_model(other)  # what was stored called for it
            return False
        return True

    while not searchable():
        backlog = store.backlog(audiences)
        on_backlog(backlog)
        error = store.feed.last_error() if store.feed else None
        if backlog < least or error is None:
            least, moved_at = backlog, time.monotonic()
        elif time.monotonic() - moved_at > FAILING_SECONDS:
            raise Unavailable(f"storing failed: {explain(error)}")
    return len(store.feed.set_aside_rows(audiences)) if store.feed else 0


def ask(host: Host, question: Question, k: int, max_chars: int) -> Outcome:
    request = {"query": question.text, "top_k": k, "max_chars": max_chars, "fallback": False}
    request["profile"] = host.stores.active.feed is None  # a baseline gets none of the host's
    started = time.perf_counter()
    try:
        found = host.run("retrieve", OWNER, request | {"now": question.asked_at})
    except Exception as error:
        return Outcome(error=explain(error))
    milliseconds = (time.perf_counter() - started) * 1000
    items = [Item(item["content"], item["source_ids"]) for item in found["items"]]
    return Outcome(items, found["memory_context"], len(found["memory_context"]), milliseconds)


def explain(error: BaseException) -> str:
    """Describe an error in the store's own words, which a server keeps out of its logs."""
    cause = error.__cause__ or error
    return cause.message if isinstance(cause, MemdockError) else f"{type(cause).__name__}: {cause}"
