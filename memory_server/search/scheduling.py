"""Shares the index's time: searches go ahead of bulk work, and audiences take short turns."""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from itertools import count

from memory_server.core.records import Change

LONGEST_PAUSE_SECONDS = 0.03
RECENT_SECONDS = 1
KEYWORD_CHARS = 100_000


class Priority:
    """Lets searches go ahead of bulk work, with which they share one interpreter. A search runs
    inside `with priority`. Bulk work calls `give_way` between its steps."""

    def __init__(self) -> None:
        self._searches = 0
        self._last_search = -math.inf
        self._changed = threading.Condition()
        self._own = threading.local()

    def __enter__(self) -> None:
        with self._changed:
            self._searches += 1

    def __exit__(self, *_error: object) -> None:
        with self._changed:
            self._searches -= 1
            self._last_search = time.monotonic()
            self._changed.notify_all()

    @property
    def in_demand(self) -> bool:
        """Whether another search is likely soon."""
        return bool(self._searches) or time.monotonic() - self._last_search < RECENT_SECONDS

    def give_way(self) -> None:
        """Pause for the searches under way. A thread still gets half of the time for its work."""
        if self._searches and (start := time.monotonic()) >= getattr(self._own, "until", 0):
            with self._changed:
                self._changed.wait_for(lambda: not self._searches, LONGEST_PAUSE_SECONDS)
            self._own.until = 2 * time.monotonic() - start


class Turns:
    """Orders waiting audiences: newcomers first, and then who was served longest ago."""

    def __init__(self) -> None:
        self._last: dict[int, int] = {}
        self._clock = count(1)

    def order(self, waiting: Mapping[int, int]) -> list[int]:
        """Order the audiences that wait. Among newcomers, the lowest value is first."""
        self._last = {audience: at for audience, at in self._last.items() if audience in waiting}
        return sorted(waiting, key=lambda each: (self._last.get(each, 0), waiting[each]))

    def served(self, audience: int) -> None:
        self._last[audience] = next(self._clock)


def one_turn(changes: Sequence[Change]) -> Sequence[Change]:
    """Take as many of the first changes as have their keywords indexed in one go."""
    chars = 0
    for taken, change in enumerate(changes):
        chars += len(change.memory.content) if change.memory else 0
        if taken and chars > KEYWORD_CHARS:
            return changes[:taken]
    return changes
