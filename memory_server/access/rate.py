"""The limit on how often one key may call one server."""

import math
import threading
import time
from collections import Counter

from memory_server.errors import RateLimited


class RateLimit:
    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._counts: Counter[str] = Counter()
        self._window_ends = 0.0
        self._lock = threading.Lock()

    def count(self, key_id: str) -> None:
        now = time.monotonic()
        with self._lock:
            if now >= self._window_ends:
                self._counts.clear()
                self._window_ends = now + 60
            self._counts[key_id] += 1
            if self._counts[key_id] > self._per_minute:
                raise RateLimited(
                    f"This key has sent more than {self._per_minute} requests in a minute",
                    {"retry_after_seconds": math.ceil(self._window_ends - now)},
                )
