"""The latest recalls of each namespace. They stay in memory, and name memories by row."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from memory_server.api import Served

PER_NAMESPACE, NAMESPACES, PROMPT_CHARS, MEMORIES = 100, 200, 1000, 60

inside_page: ContextVar[bool] = ContextVar("inside_page", default=False)
"""Set while a page runs, so that trying a prompt does not pass for an agent's recall."""


@dataclass(slots=True)
class Entry:
    at: float
    head: int  # the namespace's latest change by then
    audience_ids: set[int]  # of the memories given
    agent_id: str | None
    prompt: str
    given: Sequence[tuple[int, int, float]]  # row, version and score
    standing: Sequence[tuple[int, int, Sequence[tuple[int, int]]]]  # row, version and spans
    answered_by: str
    seconds: float


class RecallLog:
    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], deque[Entry]] = {}  # the least recent first
        self._lock = threading.Lock()

    def add(self, served: Served) -> None:
        if inside_page.get() or not served.audiences or not served.query:
            return
        entry = Entry(
            time.time(),
            max(audience.head for audience in served.audiences),
            {memory.audience_id for memory, _ in served.given},
            served.agent_id,
            served.query[:PROMPT_CHARS],
            [(memory.row, memory.version, score) for memory, score in served.given[:MEMORIES]],
            [(x.sources[0].row, x.sources[0].version, x.spans) for x in served.profile],
            served.answered_by,
            served.seconds,
        )
        place = (served.audiences[0].tenant, served.audiences[0].namespace)
        with self._lock:
            entries = self._entries.pop(place, None) or deque(maxlen=PER_NAMESPACE)
            entries.appendleft(entry)
            self._entries[place] = entries
            if len(self._entries) > NAMESPACES:
                del self._entries[next(iter(self._entries))]

    def of(self, tenant: str, namespace: str) -> list[Entry]:
        """Newest first."""
        with self._lock:
            return list(self._entries.get((tenant, namespace), ()))

    def drop(self, tenant: str, namespace: str) -> None:
        with self._lock:
            self._entries.pop((tenant, namespace), None)
