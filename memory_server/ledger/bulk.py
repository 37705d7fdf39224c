"""Tells a server that another process is in the middle of a long run of writes."""

import time
from pathlib import Path

STALE_SECONDS = 5  # since the last batch; by then the writer has died


class BulkWrite:
    def __init__(self, data_dir: Path) -> None:
        self._marker = data_dir / "importing"

    def goes_on(self) -> None:
        self._marker.touch()

    def ended(self) -> None:
        self._marker.unlink(missing_ok=True)

    def under_way(self) -> bool:
        try:
            return 0 <= time.time() - self._marker.stat().st_mtime < STALE_SECONDS
        except FileNotFoundError:
            return False
