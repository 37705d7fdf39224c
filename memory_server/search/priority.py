"""Lets searches go ahead of bulk work, with which they share one interpreter."""

import math
import threading
import time

LONGEST_PAUSE_SECONDS = 0.03
RECENT_SECONDS = 1


class Priority:
    """A search runs inside `with priority`. Bulk work calls `give_way` between its steps."""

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
