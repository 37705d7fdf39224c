"""One run of an import: its counts, and a receipt for each thing that it writes."""

import secrets
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from memory_server.archive.importing.items import Job
from memory_server.core.records import Memory
from memory_server.forgetting.watcher import ForgettingWatcher
from memory_server.knowledge.watcher import KnowledgeWatcher
from memory_server.ledger import Database, Transaction
from memory_server.ledger.rows import select_memories, to_memory
from memory_server.ledger.tables.imports import import_receipts as receipts, import_runs
from memory_server.ledger.tables.memories import memories

REASON, UNDONE = "import", "import undone"


@contextmanager
def run_transaction(connection: Connection, run_id: str) -> Iterator[Transaction]:
    """Open one batch of the feed. Several share a commit, as a store takes a session at a time."""
    transaction = Transaction(
        connection, REASON, run_id, None, [KnowledgeWatcher(), ForgettingWatcher()]
    )
    yield transaction
    transaction.publish()


class Run:
    connection: Connection  # of the batch that is being written

    def __init__(self, database: Database, job: Job, kind: str, *, dry_run: bool = False) -> None:
        self.database, self.job, self.kind, self.dry_run = database, job, kind, dry_run
        self.id = secrets.token_hex(4)
        self.started_at = time.time()
        self.counts: Counter[str] = Counter()
        self.namespaces: Counter[str] = Counter()
        self.recorded = False
        self.old_wordings: dict[str, dict[str, list[Memory]]] = {}  # by namespace, read once
        self.outdated: set[str] = set()  # ids of an export's memories that changed or went since
        self._receipts: dict[str, dict[str, Any]] = {}

    @contextmanager
    def batch(self, state: str = "unfinished") -> Iterator[None]:
        """Open a short transaction, which also saves the receipts and the counts."""
        with self.database.snapshot() if self.dry_run else self.database.write() as self.connection:
            yield
            if not self.dry_run:
                self._save(state)
            self._receipts.clear()

    def held(self, keys: Iterable[str]) -> dict[str, Any]:
        """Load the receipts that earlier batches and runs left under these keys."""
        found = self.connection.execute(select(receipts).where(receipts.c.key.in_(set(keys))))
        return {receipt.key: receipt for receipt in found}

    def memory_of(self, receipt: Any) -> Memory | None:
        if receipt is None:
            return None
        row = self.connection.execute(select_memories(memories.c.row == receipt.memory_row)).first()
        return None if row is None else to_memory(row)

    def receipt(self, key: str, tenant: str, namespace: str, **fields: Any) -> None:
        place = {"key": key, "tenant": tenant, "namespace": namespace}
        empty = dict.fromkeys(("memory_row", "digest", "twin", "target"))
        self._receipts[key] = empty | place | {"run_id": self.id, "undone": False} | fields

    def count_added(self, namespace: str) -> None:
        self.counts["added"] += 1
        self.namespaces[namespace] += 1

    def _save(self, state: str) -> None:
        execute = self.connection.execute
        if self._receipts:
            execute(delete(receipts).where(receipts.c.key.in_(self._receipts)))
            execute(insert(receipts), list(self._receipts.values()))
        done = {"added": self.counts["added"], "updated": self.counts["updated"], "state": state}
        if self.recorded:
            execute(update(import_runs).filter_by(id=self.id).values(done))
        elif done["added"] or done["updated"]:
            path = str(self.job.path).encode(errors="replace").decode()
            about = {"kind": self.kind, "path": path, "started_at": self.started_at}
            execute(insert(import_runs), {"id": self.id, **about, **done})
            self.recorded = True
